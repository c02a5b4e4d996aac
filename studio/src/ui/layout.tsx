import { useEffect, useRef, type ReactNode } from "react";
import { Link, useLocation } from "wouter";

interface PageProps {
  title: string;
  above?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, above, actions, children }: PageProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus({ preventScroll: true }), []);
  useEffect(() => void (document.title = `${title} · nova-ray`), [title]);
  return (
    <>
      <header className="page-head">
        <div>
          {above && <p className="above">{above}</p>}
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
        </div>
        <div className="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

interface CardProps {
  title: string;
  aside?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Card({ title, aside, className = "", children }: CardProps) {
  return (
    <section className={`card ${className}`}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Tabs({ label, base, tabs }: { label: string; base: string; tabs: Record<string, string> }) {
  const here = useLocation()[0]
    .slice(base.length + 1)
    .split("/")[0];
  return (
    <nav className="tabs" aria-label={label}>
      {Object.entries(tabs).map(([path, name]) => (
        <Link key={path} href={path ? `${base}/${path}` : base} aria-current={here === path && "page"}>
          {name}
        </Link>
      ))}
    </nav>
  );
}

/** A heading that starts with # is that of a column of numbers, and one with ~ is dropped on a phone. */
export function Table({ label, columns, rows }: { label: string; columns: string[]; rows: ReactNode[][] }) {
  const kinds = columns.map((name) => `${name.includes("#") ? "number" : ""} ${name.includes("~") ? "wide-only" : ""}`);
  return (
    <div className="scrolls" tabIndex={0} role="group" aria-label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((name, at) => (
              <th key={name} className={kinds[at]}>
                {name.replace(/^[#~]+/, "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, at) => (
                <td key={at} className={kinds[at]}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          value != null &&
          value !== false && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
