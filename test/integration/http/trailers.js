// Node's http2 at both ends of a call in the manner of gRPC.
//   trailers.js            serves: it echoes the body, and then a trailer made from the client's
//   trailers.js ORIGIN     calls, sends each word only once the last has come back, and prints all
const http2 = require("http2");

function serve() {
  const server = http2.createServer().on("stream", (stream) => {
    let seen = "nothing";
    stream.respond({ ":status": 200 }, { waitForTrailers: true });
    stream.on("trailers", (fields) => (seen = fields["checksum"]));
    stream.on("wantTrailers", () => stream.sendTrailers({ checksum: `saw ${seen}` }));
    stream.pipe(stream);
  });
  server.listen(0, "127.0.0.1", () =>
    console.log(`listening on http://127.0.0.1:${server.address().port}`));
}

function call(origin) {
  const words = ["one", "two", "three"];
  const session = http2.connect(origin);
  const stream = session.request({ ":method": "POST", ":path": "/echo", te: "trailers" },
                                 { waitForTrailers: true });
  const next = () => (words.length ? stream.write(words.shift()) : stream.end());
  stream.on("data", (piece) => (console.log(`${piece}`), next()));
  stream.on("wantTrailers", () => stream.sendTrailers({ checksum: "42" }));
  stream.on("trailers", (fields) => console.log(fields["checksum"]));
  stream.on("close", () => session.close());
  next();
}

process.argv[2] ? call(process.argv[2]) : serve();
