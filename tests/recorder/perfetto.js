// Asks Perfetto's trace processor one question: node perfetto.js FOLDER TRACE SQL
// pip's `perfetto` holds no trace processor. FOLDER holds the WebAssembly one of Perfetto's web interface.
const fs = require("fs");
const [folder, trace, sql] = process.argv.slice(2);

// It expects to be a browser's worker.
globalThis.self = globalThis;
globalThis.WorkerGlobalScope = class {};
globalThis.location = { href: "" };
globalThis.XMLHttpRequest = class {
  open(_, name) { this.response = fs.readFileSync(`${folder}/${name}`); }
  send() {}
};
new Function("process", "require", fs.readFileSync(`${folder}/engine_bundle.js`, "utf8"))();

// Its requests are protocol buffers.
const varint = (number) => (number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))]);
const field = (number, bytes) => Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
const port = { postMessage: (reply) => process.stdout.write(reply) };
const ask = (method, ...fields) => port.onmessage({ data: field(1, Buffer.concat([Buffer.from([16, method]), ...fields])) });
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

self.onmessage({ data: port });
setTimeout(() => {
  ask(APPEND, field(101, fs.readFileSync(trace)));
  ask(FINALIZE);
  ask(QUERY, field(103, field(1, Buffer.from(sql))));
});
