// Pulls a layout together. The library straightens edges at any cost in width, and width is what makes text small.

const rounds = 60;

// settle moves each point toward those that it is tied to, and keeps the order and spacing within rows.
// A point is {x, width, ties: [{point, weight}]}.
export function settle(rows) {
  for (let round = 0; round < rounds; round++) {
    for (const row of round % 2 ? rows.toReversed() : rows) spread(row);
  }
}

// spread is least squares under the spacing: points that would overlap move as one block.
function spread(row) {
  const blocks = [];
  let offset = 0;
  row.forEach((point, i) => {
    offset += i ? (row[i - 1].width + point.width) / 2 : 0;
    const ties = [...point.ties, { point: { x: 0 }, weight: 0.15 }]; // and a little toward the middle
    const block = { members: [{ point, offset }], weight: 0, pull: 0 };
    for (const tie of ties) {
      block.weight += tie.weight;
      block.pull += tie.weight * (tie.point.x - offset);
    }
    while (blocks.length && blocks.at(-1).pull / blocks.at(-1).weight > block.pull / block.weight) {
      const left = blocks.pop();
      Object.assign(block, { members: [...left.members, ...block.members], weight: left.weight + block.weight, pull: left.pull + block.pull });
    }
    blocks.push(block);
  });
  for (const block of blocks) for (const member of block.members) member.point.x = block.pull / block.weight + member.offset;
}
