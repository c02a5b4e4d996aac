import { useState, type FormEvent } from "react";
import { Section } from "./Section";
import type { FormContent, ItemsContent, Placed } from "./types";

/** Give it `onSubmit` to send what was entered somewhere. */
export function Form({
  onSubmit,
  ...props
}: FormContent & Placed & { onSubmit?: (entries: FormData) => Promise<unknown> }) {
  const [news, setNews] = useState("");
  async function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    if (!onSubmit) return setNews("That looks right. This form is not connected yet, so nothing was sent.");
    const form = event.currentTarget;
    setNews("Sending…");
    await onSubmit(new FormData(form)).then(
      () => (form.reset(), setNews("Done. Thank you.")),
      () => setNews("That did not go through. Try again."),
    );
  }
  return (
    <Section {...props}>
      <form onSubmit={submit}>
        {props.items.map(({ label, input }, at) => (
          <label key={at} className={input === "long" ? "long" : ""}>
            {label}
            {input === "long" ? (
              <textarea name={label} rows={3} />
            ) : (
              <input name={label} type={input} step="any" required={!at} />
            )}
          </label>
        ))}
        <div className="long">
          <button className="action">{props.action}</button>
          <p role="status">{news}</p>
        </div>
      </form>
    </Section>
  );
}

export function Toggles(props: ItemsContent & Placed) {
  return (
    <Section {...props}>
      <div className="rows toggles">
        {props.items.map(({ title, detail }, at) => (
          <label key={at}>
            <span>
              <b>{title}</b>
              <small>{detail}</small>
            </span>
            <input type="checkbox" role="switch" defaultChecked={at % 2 === 0} />
          </label>
        ))}
      </div>
    </Section>
  );
}
