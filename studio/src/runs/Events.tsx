import { useEffect, useRef, useState } from "react";
import { queries } from "../api/client";
import { listen } from "../api/stream";
import { clock, count } from "../format";
import { Card } from "../ui/layout";
import { Empty } from "../ui/states";

export interface Event {
  id: number;
  time: number;
  kind: string;
  key: string;
  data: unknown;
}

const WINDOW = 300;
const REST_MS = 150;

/** The run's latest events. With each batch of new ones, what is shown of the run is loaded again. */
export function useLive(id: string, known: number, status: string) {
  const [events, setEvents] = useState<Event[]>([]);
  const [size, setSize] = useState(WINDOW);
  const seen = useRef({ cursor: Math.max(known - WINDOW, 0), events: [] as Event[], fresh: known }).current;
  const refresh = () =>
    queries.invalidateQueries(
      { predicate: (query) => JSON.stringify(query.queryKey).includes(`"run_id":"${id}"`) },
      { cancelRefetch: false },
    );

  useEffect(() => {
    let [isShowing, isBehind] = [false, false];
    async function show() {
      isBehind = true;
      if (isShowing) return;
      isShowing = true;
      while (isBehind) {
        await new Promise((resolve) => setTimeout(resolve, REST_MS));
        isBehind = false;
        setEvents([...(seen.events = seen.events.slice(-size))]);
        if (seen.cursor > seen.fresh) {
          seen.fresh = seen.cursor;
          await refresh();
        }
      }
      isShowing = false;
    }
    return listen<Event & { status: string }>(
      () => `/api/runs/${id}/events?cursor=${seen.cursor}`,
      (event) => {
        if (event.kind === "end") return status === "running" && refresh(); // an owner that is killed writes nothing
        seen.cursor = event.id + 1;
        seen.events.push(event);
        show();
      },
      status === "running" ? 1000 : 5000, // one that has stopped may be resumed from elsewhere
    );
  }, [id, size, status === "running" || known]);

  function earlier() {
    Object.assign(seen, { cursor: Math.max(seen.cursor - 2 * size, 0), events: [] });
    setSize(2 * size);
  }
  return { events, earlier };
}

export function Log({ events }: { events: Event[] }) {
  if (!events.length) return <Empty title="Listening…" />;
  return (
    <ol className="log">
      {events.toReversed().map((event) => (
        <li key={event.id} value={event.id}>
          <small>{count(event.id)}</small>
          <small className="wide-only">{clock(event.time)}</small>
          <b>{event.kind}</b>
          <code>
            {event.key} {JSON.stringify(event.data).slice(0, 240)}
          </code>
        </li>
      ))}
    </ol>
  );
}

export function Events({ events, earlier }: ReturnType<typeof useLive>) {
  return (
    <Card title="The journal, latest first">
      <Log events={events} />
      {events[0]?.id > 0 && (
        <button className="more" onClick={earlier}>
          Show earlier events
        </button>
      )}
    </Card>
  );
}
