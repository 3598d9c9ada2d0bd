/** The files that `restitch init` writes. They import nothing, so they run even where the package is not installed. */
export const starterFiles = (schemaPath: string): Record<string, string> => ({
  "plan.yaml": `# yaml-language-server: $schema=${schemaPath}
version: 1
goal: Recommend a jacket
facts:
  budget: { value: 1000 }
tasks:
  - id: catalogue
  - id: search
    dependsOn: [catalogue, budget]
  - id: recommend
    dependsOn: [search]
`,
  "restitch.config.mjs": `/** @type {import("restitch").RuntimeOptions} */
export default {
  // A task is done by the worker with its name, which finds the task's dependencies in \`inputs\`.
  workers: {
    catalogue: () => [
      { name: "Fleece", price: 95 },
      { name: "Rain shell", price: 180 },
      { name: "Down parka", price: 890 },
    ],
    search: ({ inputs }) => inputs.catalogue.filter(({ price }) => price <= inputs.budget),
    recommend: ({ inputs, skip }) => inputs.search.at(-1) ?? skip("Nothing is within the budget."),
  },
};
`,
});
