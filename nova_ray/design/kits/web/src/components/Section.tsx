import type { ReactNode } from "react";
import type { Listing, Placed } from "./types";

export function Section({
  title,
  items,
  span,
  look,
  note,
  children,
}: Listing<unknown> & Placed & { note?: string; children: ReactNode }) {
  return (
    <section className={`block ${look} span-${span}`}>
      <header>
        <h2>{title}</h2>
        {note && <small>{note}</small>}
      </header>
      {items.length ? children : <p className="state">Nothing here yet.</p>}
    </section>
  );
}

export const Tag = ({ children }: { children: string }) => children && <span className="tag">{children}</span>;
