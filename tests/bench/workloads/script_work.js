// JavaScript that parses, allocates and sorts, as a server does. Usage: script_work.js SCALE

const text = JSON.stringify(
  Array.from({ length: 2000 }, (_, id) => ({ id, name: `user ${id * 7919 % 2000}`, tags: ['a', 'b'] })));

function render(row) {
  return `<li id="${row.id}">${row.name.replace(/\d/g, digit => 9 - digit)} ${row.tags.join()}</li>`;
}

function handleRequest() {
  return JSON.parse(text).sort((a, b) => (a.name < b.name ? -1 : 1)).map(render).join('\n').length;
}

let total = 0;
for (let i = 0; i < 20 + process.argv[2] * 250; i++)
  total += handleRequest();
console.log(total);
