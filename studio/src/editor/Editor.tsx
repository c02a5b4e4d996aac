import { ReactFlowProvider } from "@xyflow/react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { api, inProject, useProject, type Shape } from "../api/client";
import { listen } from "../api/stream";
import { useStart } from "../runs/Runs";
import { Ask, Field, type Entries } from "../ui/forms";
import { Page } from "../ui/layout";
import { Failure, Loaded } from "../ui/states";
import { Canvas } from "./Canvas";
import { stateOf, type Selection } from "./document";
import { Inspector } from "./Inspector";
import { useDraft, type Draft } from "./useDraft";

export function Editor({ file }: { file: string }) {
  const project = useProject();
  const disk = api.useQuery("get", "/api/drafts", inProject(project, { file }), { gcTime: 0 });
  useEffect(
    () =>
      listen(
        () => `/api/drafts?${new URLSearchParams({ project, file })}`,
        () => disk.refetch(),
      ),
    [project, file],
  );
  return (
    <Page title={file} above={<Link href="/workflows">Workflows</Link>}>
      <Loaded of={disk}>
        {(disk) => (
          <ReactFlowProvider>
            <Editing file={file} disk={disk} />
          </ReactFlowProvider>
        )}
      </Loaded>
    </Page>
  );
}

function Editing({ file, disk }: { file: string; disk: Shape<"Draft"> }) {
  const draft = useDraft(file, disk);
  const [selection, select] = useState<Selection>({});
  const { history, flaws } = draft;
  const save = (over?: Shape<"Draft">) => void draft.save(over).catch(() => {}); // which `draft.error` shows

  useEffect(() => {
    function press(event: KeyboardEvent) {
      const isTyping = (event.target as Element).matches("input, textarea");
      const act = { s: save, z: isTyping ? null : event.shiftKey ? draft.redo : draft.undo }[event.key.toLowerCase()];
      if (act && (event.ctrlKey || event.metaKey)) (event.preventDefault(), act());
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });

  return (
    <>
      <div className="row between">
        <div className="row" role="status">
          {flaws && (
            <span className={`status ${flaws.length ? "bad" : "good"}`}>
              {flaws.length ? `${flaws.length} to mend` : "Valid"}
            </span>
          )}
          <small>{draft.isDirty ? "Unsaved changes" : "Saved"}</small>
        </div>
        <div className="row">
          <button disabled={!history.past.length} onClick={draft.undo}>
            Undo
          </button>
          <button disabled={!history.future.length} onClick={draft.redo}>
            Redo
          </button>
          <button disabled={!draft.isDirty} onClick={() => save()}>
            Save
          </button>
          <RunIt file={file} draft={draft} />
        </div>
      </div>
      {draft.conflict ? (
        <div className="notice wary row between" role="alert">
          This file has changed on disk while you were editing it.
          <div className="row">
            <button onClick={draft.takeDisk}>Load that version</button>
            <button onClick={() => save(disk)}>Save mine over it</button>
          </div>
        </div>
      ) : (
        <Failure error={draft.isDirty && draft.error} />
      )}
      <div className="editor">
        <Canvas {...{ draft, selection, select }} />
        <Inspector
          key={`${history.epoch} ${selection.was ?? selection.node} ${selection.edge}`}
          {...{ draft, selection, select }}
        />
      </div>
    </>
  );
}

function RunIt({ file, draft }: { file: string; draft: Draft }) {
  const [project, start] = [useProject(), useStart()];
  const fields = stateOf(draft.document).toSorted(([, a], [, b]) => +!!b.required - +!!a.required);
  async function run(entries: Entries) {
    await draft.save();
    await start.mutateAsync({
      body: {
        kind: "workflow",
        project,
        file,
        typed: Object.fromEntries(Object.entries(entries).filter(([, text]) => text)),
      },
    });
  }
  return (
    <Ask
      label="Run"
      tone="primary"
      title={`Run ${draft.document.name}`}
      confirm={draft.isDirty ? "Save and start" : "Start"}
      disabled={!!draft.flaws?.length}
      act={run}
    >
      {fields.map(([name, field]) => (
        <Field key={name} label={name}>
          <textarea
            name={name}
            rows={1}
            required={!!field.required}
            placeholder={field.required ? "Required" : (JSON.stringify(field.default) ?? field.type)}
          />
        </Field>
      ))}
    </Ask>
  );
}
