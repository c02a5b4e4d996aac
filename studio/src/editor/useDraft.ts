import { keepPreviousData } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, inProject, queries, useProject, type Shape } from "../api/client";
import type { Document } from "./document";

interface History {
  past: Document[];
  present: Document;
  future: Document[];
  topic?: string;
  epoch: number;
}

const CHECK_AFTER_MS = 250;
const unsaved = new Map<string, { base: Shape<"Draft">; history: History }>(); // edits outlast a visit to another page
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

/** A file being edited: its history, its flaws, and how it stands to `disk`, which is the file as it is now. */
export function useDraft(file: string, disk: Shape<"Draft">) {
  const place = inProject(useProject(), { file });
  const { queryKey } = api.queryOptions("get", "/api/drafts", place);
  const id = JSON.stringify(place);
  const [base, setBase] = useState(unsaved.get(id)?.base ?? disk);
  const [history, setHistory] = useState<History>(
    unsaved.get(id)?.history ?? { past: [], present: disk.document as Document, future: [], epoch: 0 },
  );
  const document = history.present;
  const isDirty = JSON.stringify(document) !== JSON.stringify(base.document);
  useEffect(() => void (isDirty ? unsaved.set(id, { base, history }) : unsaved.delete(id)));

  /** Edits in a row with the same `topic`, such as the letters typed into one field, are undone as one. */
  const edit = (change: (document: Document) => Document, topic?: string) =>
    setHistory((was) => ({
      ...was,
      past: topic && topic === was.topic ? was.past : [...was.past, was.present],
      present: change(was.present),
      future: [],
      topic,
    }));
  const undo = () =>
    setHistory((was) =>
      was.past.length
        ? {
            past: was.past.slice(0, -1),
            present: was.past.at(-1)!,
            future: [was.present, ...was.future],
            epoch: was.epoch + 1,
          }
        : was,
    );
  const redo = () =>
    setHistory((was) =>
      was.future.length
        ? {
            past: [...was.past, was.present],
            present: was.future[0],
            future: was.future.slice(1),
            epoch: was.epoch + 1,
          }
        : was,
    );

  function takeDisk() {
    setHistory((was) => ({
      past: [...was.past, was.present],
      present: disk.document as Document,
      future: [],
      epoch: was.epoch + 1,
    }));
    setBase(disk);
  }
  const saving = api.useMutation("put", "/api/drafts", {
    meta: { quiet: true },
    async onSuccess(saved, { body }) {
      await queries.cancelQueries({ queryKey });
      queries.setQueryData(queryKey, saved);
      setBase({ document: body.document, revision: saved.revision });
      void queries.invalidateQueries({ queryKey }); // in case what was cancelled was of a later change
    },
  });
  const save = async (over = base) =>
    isDirty && saving.mutateAsync({ ...place, body: { document, revision: over.revision } });
  // Just after a save, `disk` may still be the revision that it replaced.
  const onDisk = queries.getQueryData<Shape<"Draft">>(queryKey)?.revision;
  const hasMoved = disk.revision !== base.revision && disk.revision === onDisk && !saving.isPending;
  if (hasMoved && !isDirty) takeDisk();
  const conflict = hasMoved && isDirty;

  const [settled, settle] = useState(document);
  useEffect(() => {
    const timer = setTimeout(settle, CHECK_AFTER_MS, document);
    return () => clearTimeout(timer);
  }, [document]);
  const checked = api.useQuery(
    "post",
    "/api/drafts/flaws",
    { ...place, body: { document: settled } },
    { placeholderData: keepPreviousData, gcTime: 0 },
  );

  return {
    document,
    history,
    isDirty,
    conflict,
    edit,
    undo,
    redo,
    save,
    takeDisk,
    flaws: checked.data,
    error: saving.error ?? checked.error,
  };
}

export type Draft = ReturnType<typeof useDraft>;
