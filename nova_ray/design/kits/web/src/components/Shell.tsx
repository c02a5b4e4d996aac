import { useEffect, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { Brand } from "./brand";
import { Icon } from "./Icon";
import type { Route, Site } from "./types";

type Load = (id: string) => Promise<unknown>;

export function Shell({ site, load }: { site: Site; load: Load }) {
  const [location] = useLocation();
  const route = site.routes.find(({ path }) => path === location);
  const [heading, arrivedAt] = [useRef<HTMLHeadingElement>(null), useRef(location)];
  useEffect(() => {
    document.title = `${route?.title ?? "Not found"} · ${site.name}`;
    if (arrivedAt.current === location) return;
    arrivedAt.current = location;
    heading.current?.focus({ preventScroll: true }); // so that a screen reader says where the link led
    scrollTo(0, 0);
  }, [location, route, site]);

  return (
    <Brand value={site}>
      <div className="shell" data-style={site.style} data-navigation={site.navigation}>
        <header className="masthead">
          <Link className="brand" href="/">
            <span className="mark">
              <Icon about="" />
            </span>
            <span>{site.name}</span>
          </Link>
          <nav aria-label="Pages">
            {site.routes.map(({ path, title, purpose }) => (
              <Link key={path} href={path} aria-current={path === location && "page"}>
                <Icon about={`${title} ${purpose}`} />
                <span>{title}</span>
              </Link>
            ))}
          </nav>
        </header>
        <main>
          <header className="heading" data-not-found={!route || undefined}>
            <h1 ref={heading} tabIndex={-1}>
              {route?.title ?? "There is no such page"}
            </h1>
            <p>{route?.purpose ?? "Choose one from the menu."}</p>
          </header>
          {route && <Loaded key={route.id} route={route} load={load} />}
          <footer>
            <b>{site.name}</b> {site.tagline}
          </footer>
        </main>
      </div>
    </Brand>
  );
}

function Loaded({ route: { id, Page }, load }: { route: Route; load: Load }) {
  const [state, setState] = useState<{ content?: unknown; failed?: boolean }>({});
  function start() {
    setState({});
    load(id).then(
      (content) => setState({ content }),
      () => setState({ failed: true }),
    );
  }
  useEffect(start, [id, load]);
  if (state.content)
    return (
      <div className="blocks">
        <Page content={state.content} />
      </div>
    );
  if (!state.failed)
    return (
      <p className="state loading" role="status" aria-busy>
        Loading…
      </p>
    );
  return (
    <div className="state" role="alert">
      <p>This page could not be loaded. Check your connection.</p>
      <button className="action" onClick={start}>
        Try again
      </button>
    </div>
  );
}
