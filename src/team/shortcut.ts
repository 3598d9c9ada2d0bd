const longestSimpleGoal = 200;

/** Lists, several sentences, and words that order work or share it out. */
const severalParts = [
  /\n|[;；]|[.!?]\s+\S|[。！？]\s*\S|(^|\s)\d[.)]\s/,
  /\b(then|after(wards)?|before|finally|followed by|(step|phase|stage) \d|in parallel|for each|compare|collaborate|coordinate)\b/i,
  /\band (also )?(analy[sz]e|build|check|create|deploy|draft|fix|implement|publish|review|summari[sz]e|test|translate|verify|write)\b/i,
  /然后|之后|接着|最后|首先|分别|并且|同时/,
];

/** Whether one agent can be handed the goal as it stands, which saves the coordinator's two calls. */
export const isSimple = (goal: string): boolean =>
  goal.length <= longestSimpleGoal && !severalParts.some((pattern) => pattern.test(goal.trim()));

/** The beginnings of words, so that "write" meets "writer". Short Latin words are mostly articles and the like. */
function stemsOf(text: string): Set<string> {
  const segments = new Intl.Segmenter("en", { granularity: "word" }).segment(text.toLowerCase());
  const words = [...segments].filter(({ isWordLike, segment }) => isWordLike && !/^[a-z]{1,3}$/.test(segment));
  return new Set(words.map(({ segment }) => segment.slice(0, 4)));
}

/** The agent whose name and description share most words with the goal, or else the first. */
export function bestAgent(goal: string, agents: Record<string, string>): string | undefined {
  const wanted = stemsOf(goal);
  const scored = Object.entries(agents).map(([name, description]) => ({
    name,
    score: [...stemsOf(`${name} ${description}`)].filter((stem) => wanted.has(stem)).length,
  }));
  return scored.sort((a, b) => b.score - a.score)[0]?.name;
}
