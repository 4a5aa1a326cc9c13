// Echoes WebSocket messages with Node's ws. Usage: websocket_echo.js PORT
const { WebSocketServer } = require("ws");

new WebSocketServer({ host: "127.0.0.1", port: Number(process.argv[2]), backlog: 65535 })
  .on("connection", (peer) => {
    peer.on("message", (data, binary) => peer.send(data, { binary }));
    peer.on("error", () => {});
  });
