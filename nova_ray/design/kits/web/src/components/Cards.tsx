import { useId, useRef } from "react";
import { Art } from "./Art";
import { Section, Tag } from "./Section";
import type { Item, ItemsContent, Placed } from "./types";

export function Cards(props: ItemsContent & Placed) {
  return (
    <Section {...props}>
      <ul className="cards">
        {props.items.map((item, at) => (
          <Card
            key={at}
            {...item}
            about={`${item.title} ${props.title} ${item.detail}`}
            seed={at + props.title.length}
          />
        ))}
      </ul>
    </Section>
  );
}

function Card({ title, detail, tag, about, seed }: Item & { about: string; seed: number }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  return (
    <li className="card">
      <Art about={about} seed={seed} />
      <div>
        <h3>
          <button aria-haspopup="dialog" onClick={() => dialog.current!.showModal()}>
            {title}
          </button>
        </h3>
        <p>{detail}</p>
        <Tag>{tag}</Tag>
      </div>
      <dialog ref={dialog} aria-labelledby={id}>
        <Art about={about} seed={seed} />
        <div>
          <h2 id={id}>{title}</h2>
          <p>{detail}</p>
          <Tag>{tag}</Tag>
          <button className="action" onClick={() => dialog.current!.close()}>
            Close
          </button>
        </div>
      </dialog>
    </li>
  );
}
