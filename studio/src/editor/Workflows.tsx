import { Link, useLocation } from "wouter";
import { api, inProject, useProject } from "../api/client";
import { Ask, Field, type Entries } from "../ui/forms";
import { Page } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";

const pageOf = (file: string) => `/workflows/${encodeURI(file)}`;

export function Workflows() {
  const [project, navigate, save] = [useProject(), useLocation()[1], api.useMutation("put", "/api/drafts")];
  async function create({ name }: Entries) {
    const file = /\.(ya?ml|json)$/i.test(name) ? name : `${name}.yaml`;
    const document = { version: 1, name: file.replace(/^.*\/|\.\w+$/g, ""), state: {}, nodes: {}, edges: [] };
    await save.mutateAsync({ ...inProject(project, { file }), body: { document, revision: "" } });
    navigate(pageOf(file));
  }
  const adding = (
    <Ask label="New workflow" tone="primary" confirm="Create" act={create}>
      <Field label="Name" hint="It is saved in the project as NAME.yaml, which nova run takes too.">
        <input name="name" required pattern="[^#?%]+" />
      </Field>
    </Ask>
  );
  return (
    <Page title="Workflows" actions={adding}>
      <Loaded of={api.useQuery("get", "/api/workflows", inProject(project, { limit: 1000 }))}>
        {({ items }) =>
          items.length ? (
            <div className="grid">
              {items.map(({ file, name }) => (
                <Link key={file} className="card" href={pageOf(file)}>
                  <b>{name}</b>
                  <small>{file}</small>
                </Link>
              ))}
            </div>
          ) : (
            <Empty title="This project has no workflow files">Create one, and draw it.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
