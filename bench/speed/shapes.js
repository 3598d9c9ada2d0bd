const width = 10;

/** For each shape, the indexes of the tasks that task `i` of `n` depends on. */
export const shapes = {
  chain: (i) => (i === 0 ? [] : [i - 1]),
  "fan-out": (i, n) => (i === 0 ? [] : i < n - 1 ? [0] : Array.from({ length: n - 2 }, (_, k) => k + 1)),
  layered: (i) => {
    const above = i - (i % width) - width;
    return above < 0 ? [] : [above + (i % width), above + ((i + 1) % width)];
  },
};

/** The tasks of a shape in waves, each of which depends only on earlier ones. */
export function wavesOf(shape, n) {
  const all = Array.from({ length: n }, (_, i) => i);
  if (shape === "fan-out") return [[0], all.slice(1, -1), [n - 1]];
  const size = shape === "chain" ? 1 : width;
  return Array.from({ length: Math.ceil(n / size) }, (_, k) => all.slice(k * size, (k + 1) * size));
}

/** 200 bytes that differ for each task, so that no store can keep them once for all. */
export const payload = (id) => String(id).padEnd(200, ".");

export const planOf = (shape, n) => ({
  version: 1,
  tasks: Array.from({ length: n }, (_, i) => ({ id: `t${i}`, dependsOn: shapes[shape](i, n).map((k) => `t${k}`) })),
});
