import { key } from "./client";

const RECONNECT_MS = 1500;

/** Listens until the returned function is called. `path` is asked for again at each reconnection. */
export function listen<T>(path: () => string, hear: (message: T) => void, rest = RECONNECT_MS): () => void {
  let socket: WebSocket;
  let timer: number;
  function connect() {
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + path(), ["nova", `bearer.${key()}`]);
    socket.onmessage = ({ data }) => hear(JSON.parse(data));
    socket.onclose = () => (timer = setTimeout(connect, rest));
  }
  connect();
  return () => {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  };
}
