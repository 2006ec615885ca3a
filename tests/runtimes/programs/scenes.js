// One run shows all that the tests look for. It prints its own answers, as "key=value".
const fs = require('fs');
const { execFileSync } = require('child_process');
const { Worker, isMainThread } = require('worker_threads');

const now = () => { const { user, system } = process.cpuUsage(); return (user + system) * 1000; };
const here = () => +new Error().stack.split('\n')[2].match(/:(\d+):\d+\)?$/)[1];
let heavyLine;

function step(h, k) {
  return (Math.imul(h, 31) + Math.sin(k) * 1000) | 0;
}

function spin(ms) {
  let h = 0;
  for (const end = now() + ms * 1e6; now() < end;)
    for (let k = 0; k < 20000; k++)
      h = step(h, k);
  return h;
}

class Größe {
  heavy() {
    heavyLine = here(); return spin(300);
  }
}

const light = () => spin(100);

function clone(value) {
  return JSON.parse(JSON.stringify(value));
}

function copyOften(value) {
  for (const end = now() + 100e6; now() < end;)
    clone(value);
}

function litter() {
  let kept = [];
  for (const end = now() + 100e6; now() < end; kept = kept.slice(-50000))
    for (let i = 0; i < 50000; i++)
      kept.push({ i, name: [i] });
}

function hoard() {
  return Array.from({ length: 600000 }, (_, i) => ({ i, list: [i] }));
}

function rest() {
  execFileSync('sleep', ['0.2']);
}

function scenes() {
  new Größe().heavy();
  light();
  copyOften(Array.from({ length: 2000 }, (_, i) => ({ i, tags: ['a', 'b'] })));
  litter();
  globalThis.kept = hoard();
  rest();
  new Worker(__filename);
  console.log(`heavy_line=${heavyLine}`);
}

function work() {
  spin(60);
}

function tiers() {
  new Größe().heavy();
  console.log(`heavy_line=${heavyLine}`);
}

function serve(capture) {
  console.log('ready');
  while (!fs.existsSync(capture))
    spin(5);
  light(); light(); light();
  rest();
}

if (isMainThread)
  ({ scenes, tiers, serve })[process.argv[2]](process.argv[3]);
else
  work();
