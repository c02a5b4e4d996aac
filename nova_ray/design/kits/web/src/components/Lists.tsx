import { Icon } from "./Icon";
import { Section, Tag } from "./Section";
import type { ItemsContent, Placed, TableContent } from "./types";

export function List(props: ItemsContent & Placed) {
  return (
    <Section {...props}>
      <ul className="rows list">
        {props.items.map(({ title, detail, tag }, at) => (
          <li key={at}>
            <span className="mark">
              <Icon about={`${title} ${detail}`} />
            </span>
            <div>
              <h3>{title}</h3>
              <p>{detail}</p>
            </div>
            <Tag>{tag}</Tag>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Steps(props: ItemsContent & Placed) {
  return (
    <Section {...props}>
      <ol className="steps">
        {props.items.map(({ title, detail, tag }, at) => (
          <li key={at}>
            <h3>{title}</h3>
            <p>{detail}</p>
            <Tag>{tag}</Tag>
          </li>
        ))}
      </ol>
    </Section>
  );
}

export function Questions(props: ItemsContent & Placed) {
  return (
    <Section {...props}>
      <div className="rows questions">
        {props.items.map(({ title, detail }, at) => (
          <details key={at} open={!at}>
            <summary>{title}</summary>
            <p>{detail}</p>
          </details>
        ))}
      </div>
    </Section>
  );
}

export function Table(props: TableContent & Placed) {
  return (
    <Section {...props}>
      <table>
        <thead>
          <tr>
            {props.columns.map((name, at) => (
              <th key={at} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.items.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, at) => (
                <td key={at}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}
