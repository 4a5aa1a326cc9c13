// The page of examples/web_chat.cc. Whatever users write reaches it as text, never as markup.
#pragma once

namespace example {

inline constexpr const char* chat_page = R"page(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>weft chat</title>
<link rel="icon" href="data:,">
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
  body { display: flex; flex-direction: column; gap: .75rem; box-sizing: border-box;
         height: 100vh; max-width: 44rem; margin: auto; padding: 1rem }
  form { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center }
  h1 { font-size: 1.25rem; margin: 0 auto 0 0 }
  input, button { font: inherit; padding: .3rem .6rem }
  #text { flex: 1 }
  #log { flex: 1; overflow-y: auto; overflow-wrap: anywhere; list-style: none; margin: 0;
         padding: .75rem; border: 1px solid #8886; border-radius: .5rem }
  .joined, .left, .note { opacity: .65; font-style: italic }
</style>
<form id="join">
  <h1>weft chat</h1>
  <label>Name <input id="user" size="8" maxlength="25" value="guest" required></label>
  <label>Room <input id="room" size="8" maxlength="25" value="lobby" required></label>
  <button>Join</button>
</form>
<ul id="log" aria-live="polite"></ul>
<form id="say">
  <input id="text" aria-label="Message" placeholder="Message" maxlength="1000" autocomplete="off"
         required>
  <button>Send</button>
  <button type="button" id="pick">Share a file</button>
  <input id="file" type="file" hidden>
</form>
<script>
const $ = id => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const decode = text => new URLSearchParams("x=" + text).get("x");
let socket, path, query;

function show(className, ...parts) {
  const line = $("log").appendChild(element("li", {className}));
  line.append(...parts);
  line.scrollIntoView();
}

function receive({data}) {
  const [kind, name, ...lines] = data.split("\n"), text = lines.join("\n");
  const who = element("b", {textContent: decode(name)});
  if (kind === "said") return show(kind, who, ": ", text);
  if (kind !== "shared") return show(kind, who, " " + kind);
  const [number, file] = text.split(" ").map(decode);
  const link = element("a", {href: "/files/" + number, download: file, textContent: file});
  show(kind, who, " shared ", link);
}

function join() {
  if (socket) Object.assign(socket, {onclose: null, onmessage: null}).close();
  $("log").replaceChildren();
  path = "/rooms/" + encodeURIComponent($("room").value);
  query = "?" + new URLSearchParams({name: $("user").value});
  socket = new WebSocket(location.origin.replace("http", "ws") + path + query);
  socket.onmessage = receive;
  socket.onclose = ({code}) => show("note", `Disconnected (${code}). Press Join to come back.`);
}

async function share() {
  const body = new FormData();
  body.append("file", $("file").files[0]);
  $("file").value = "";
  try {
    const answer = await fetch(path + "/files" + query, {method: "POST", body});
    if (!answer.ok) throw new Error(await answer.text());
  } catch (error) {
    show("note", "The upload failed: " + error.message);
  }
}

$("join").onsubmit = () => (join(), false);
$("say").onsubmit = () => {
  if (socket.readyState === WebSocket.OPEN) socket.send($("text").value), $("text").value = "";
  return false;
};
$("pick").onclick = () => $("file").click();
$("file").onchange = share;
join();
</script>
)page";

}  // namespace example
