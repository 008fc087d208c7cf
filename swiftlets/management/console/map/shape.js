// Gives a network a shape in which distances follow the number of links between routers. The same network always
// gets the same shape.

/**
 * @typedef {{ x: number, y: number }} Point
 * @typedef {[number, number]} Pair Two indexes of points.
 */

const ROUNDS = 60;
const TRIES = 4;
/** A thin shape that is more links long than this would leave no room for their labels. */
const LONGEST_STRAIGHT = 1.5;
const LONGEST_ARCH = 3.5;

/**
 * @param {number} count
 * @param {Pair[]} links
 * @returns {Point[]} Around the origin, with links of about length 1.
 */
export function shapeOf(count, links) {
  const hops = hopCounts(count, links);
  const shapes = Array.from({ length: TRIES }, (_, index) => relax(hops, index + 1));
  const { points } = shapes.reduce((best, shape) => (shape.stress < best.stress - 1e-3 ? shape : best));
  return centred(orderTwins(bendIfThin(level(points)), hops));
}

/**
 * Parts that no link joins count as a little further apart than anything else.
 * @param {number} count
 * @param {Pair[]} links
 */
function hopCounts(count, links) {
  const indexes = [...Array(count).keys()];
  const hops = indexes.map((a) => indexes.map((b) => (a === b ? 0 : Infinity)));
  for (const [a, b] of links) hops[a][b] = hops[b][a] = 1;
  for (const via of indexes) {
    for (const row of hops) for (const b of indexes) row[b] = Math.min(row[b], row[via] + hops[via][b]);
  }
  const beyond = 1 + hops.flat().reduce((most, each) => (each < Infinity ? Math.max(most, each) : most), 0);
  return hops.map((row) => row.map((each) => Math.min(each, beyond)));
}

/**
 * Stochastic gradient descent: pair after pair moves towards its proper distance, in ever smaller steps.
 * @param {number[][]} hops
 * @param {number} seed
 */
function relax(hops, seed) {
  let state = seed * 7919;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const points = hops.map(() => ({ x: random(), y: random() }));
  const pairs = hops.flatMap((row, a) =>
    row.slice(0, a).map((wanted, b) => ({ one: points[a], other: points[b], wanted })),
  );
  const firstStep = pairs.reduce((most, pair) => Math.max(most, pair.wanted), 1) ** 2;
  for (let round = 0; round < ROUNDS; round++) {
    const step = firstStep * (0.02 / firstStep) ** (round / (ROUNDS - 1));
    for (let left = pairs.length; left > 0; left--) {
      const drawn = Math.floor(random() * left);
      const { one, other, wanted } = pairs[drawn];
      [pairs[drawn], pairs[left - 1]] = [pairs[left - 1], pairs[drawn]];
      const [dx, dy] = [one.x - other.x, one.y - other.y];
      const share = (Math.min(1, step / wanted ** 2) * (1 - wanted / Math.sqrt(dx * dx + dy * dy))) / 2;
      shift(one, other, -dx * share, -dy * share);
    }
  }
  const errors = pairs.map(
    ({ one, other, wanted }) => Math.hypot(one.x - other.x, one.y - other.y) / wanted - 1,
  );
  return { points, stress: errors.reduce((total, error) => total + error ** 2, 0) };
}

/** @type {(one: Point, other: Point, dx: number, dy: number) => void} */
export function shift(one, other, dx, dy) {
  one.x += dx;
  one.y += dy;
  other.x -= dx;
  other.y -= dy;
}

/**
 * Turns a shape so that it is as flat as it can be, with the first router towards the upper left.
 * @param {Point[]} points
 */
function level(points) {
  const turns = Array.from({ length: 180 }, (_, degrees) => {
    const [cos, sin] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
    return centred(points.map(({ x, y }) => ({ x: x * cos - y * sin, y: x * sin + y * cos })));
  });
  const flattest = turns.reduce((best, turn) =>
    extent(turn, "y").length < extent(best, "y").length ? turn : best,
  );
  const [flipX, flipY] = [flattest[0].x > 0 ? -1 : 1, flattest[0].y > 0 ? -1 : 1];
  return flattest.map(({ x, y }) => ({ x: x * flipX, y: y * flipY }));
}

/**
 * Makes an arch of a short chain, and a horseshoe of a long one.
 * @param {Point[]} points
 */
function bendIfThin(points) {
  const length = extent(points, "x").length;
  if (length < LONGEST_STRAIGHT || length < 4 * extent(points, "y").length) return points;
  const radius = length / (length < LONGEST_ARCH ? Math.PI : 1.6 * Math.PI);
  return points.map(({ x, y }) => ({
    x: (radius - y) * Math.sin(x / radius),
    y: (y - radius) * Math.cos(x / radius),
  }));
}

/**
 * Routers with the same neighbours, such as a hub's spokes, can change places. They go clockwise in their order.
 * @param {Point[]} points
 * @param {number[][]} hops
 */
function orderTwins(points, hops) {
  const neighbours = hops.map((row) => row.map((each) => Number(each === 1)).join(""));
  return points.map((point, index) => {
    const hub = points[hops[index].indexOf(1)] ?? point;
    const twins = [...points.keys()].filter((other) => neighbours[other] === neighbours[index]);
    const bearing = (/** @type {number} */ twin) =>
      Math.atan2(hub.x - points[twin].x, points[twin].y - hub.y);
    const clockwise = twins.toSorted((one, other) => bearing(one) - bearing(other));
    return twins.length > 2 && hub !== point ? points[clockwise[twins.indexOf(index)]] : point;
  });
}

/** @param {Point[]} points */
function centred(points) {
  const [across, down] = [extent(points, "x"), extent(points, "y")];
  return points.map(({ x, y }) => ({ x: x - across.middle, y: y - down.middle }));
}

/**
 * @param {Point[]} points
 * @param {"x" | "y"} axis
 */
export function extent(points, axis) {
  const values = points.map((point) => point[axis]);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return { length: most - least, middle: (least + most) / 2 };
}
