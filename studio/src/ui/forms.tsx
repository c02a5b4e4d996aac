import { useEffect, useId, useRef, useState, type FormEvent, type ReactNode } from "react";
import { Failure } from "./states";

export type Entries = Record<string, string>;

export const submitted =
  (use: (entries: Entries, form: HTMLFormElement) => void) => (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const { submitter } = event.nativeEvent as SubmitEvent;
    use(Object.fromEntries(new FormData(event.currentTarget, submitter)) as Entries, event.currentTarget);
  };

export function Field({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <div className="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

interface AskProps {
  label: string;
  title?: string;
  confirm?: string;
  tone?: string;
  disabled?: boolean;
  act: (entries: Entries) => Promise<unknown>;
  children?: ReactNode;
}

/** A button that opens a form in a dialog. The dialog stays open, with the cause, if the action fails. */
export function Ask(props: AskProps) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button className={props.tone} disabled={props.disabled} onClick={() => setOpen(true)}>
        {props.label}
      </button>
      {open && <Dialog {...props} closed={() => setOpen(false)} />}
    </>
  );
}

function Dialog({ label, title, confirm, tone, act, children, closed }: AskProps & { closed: () => void }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  const [state, setState] = useState<{ busy?: boolean; error?: unknown }>({});
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), [dialog]);
  async function send(entries: Entries) {
    setState({ busy: true });
    await act(entries).then(close, (error) => setState({ error }));
  }
  return (
    <dialog ref={dialog} onClose={closed} aria-labelledby={id}>
      <form className="stack" onSubmit={submitted(send)}>
        <h2 id={id}>{title ?? label}</h2>
        {children}
        <Failure error={state.error} />
        <div className="row end">
          <button type="button" onClick={close}>
            Back
          </button>
          <button className={tone === "danger" ? tone : "primary"} disabled={state.busy}>
            {confirm ?? label}
          </button>
        </div>
      </form>
    </dialog>
  );
}
