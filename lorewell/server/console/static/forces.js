// A deterministic force layout for the graph: linked boxes lie close, and none overlap.

const STEPS = 400;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const GAP = 12;
// Boxes are wide and low, so a step sideways counts for less.
const SQUEEZE = 1.7;

/** Gives each box, which has a width and a height, its centre's `x` and `y`. */
export function arrange(boxes, links, width, height) {
  const reach = Math.min(0.62 * Math.sqrt((width * height) / SQUEEZE / boxes.length), 90);
  const repulsion = (apart) => Math.min(reach ** 3 / apart ** 2 / 9, 20);
  const spring = (apart) => 0.08 * (reach - apart);
  boxes.forEach((box, at) => {
    const radius = 0.45 * Math.sqrt((at + 0.5) / boxes.length);
    box.x = width * (0.5 + radius * Math.cos(at * GOLDEN_ANGLE));
    box.y = height * (0.5 + radius * Math.sin(at * GOLDEN_ANGLE));
  });
  const pairs = boxes.flatMap((one, at) => boxes.slice(at + 1).map((other) => [one, other]));
  for (let step = 0; step < STEPS; step++) {
    const heat = Math.max(1 - step / (0.85 * STEPS), 0);
    for (const pair of pairs) part(pair, (apart) => heat * repulsion(apart));
    for (const link of links) part(link, (apart) => heat * spring(apart));
    for (const box of boxes) {
      box.x += heat * 0.012 * (width / 2 - box.x);
      box.y += heat * 0.016 * (height / 2 - box.y);
    }
    if (heat < 0.5) pairs.forEach(separate);
    for (const box of boxes) {
      box.x = clamp(box.x, box.width / 2, width);
      box.y = clamp(box.y, box.height / 2, height);
    }
  }
}

/** Moves two boxes apart, each by `force` of their distance. */
function part([one, other], force) {
  const [across, down] = [(other.x - one.x) / SQUEEZE, other.y - one.y];
  const apart = Math.hypot(across, down) || 1;
  const share = force(apart) / apart;
  shift(one, other, share * across * SQUEEZE, share * down);
}

function separate([one, other]) {
  const across = (one.width + other.width) / 2 + GAP - Math.abs(other.x - one.x);
  const down = (one.height + other.height) / 2 + GAP - Math.abs(other.y - one.y);
  if (across <= 0 || down <= 0) return;
  if (across < down) shift(one, other, (other.x < one.x ? -across : across) / 2, 0);
  else shift(one, other, 0, (other.y < one.y ? -down : down) / 2);
}

function shift(one, other, across, down) {
  one.x -= across;
  one.y -= down;
  other.x += across;
  other.y += down;
}

const clamp = (place, half, room) => Math.min(Math.max(place, half + 4), room - half - 4);
