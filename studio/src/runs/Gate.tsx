import { api, type Shape } from "../api/client";
import { Field, submitted, type Entries } from "../ui/forms";
import { Card } from "../ui/layout";
import { Failure } from "../ui/states";
import { Text } from "../ui/text";

export function Gate({ id, gate }: { id: string; gate: Shape<"Gate"> }) {
  const answer = api.useMutation("post", "/api/runs/{run_id}/gates/{gate}");
  const send = ({ verdict, comment, value }: Entries) =>
    answer.mutate({
      params: { path: { run_id: id, gate: gate.id } },
      body: { approved: verdict === "yes", comment, value },
    });
  return (
    <Card title={gate.question} className="gate">
      {gate.details && <Text>{gate.details}</Text>}
      <form className="stack" onSubmit={submitted(send)}>
        {gate.answer && (
          <Field
            label="Your answer"
            hint={gate.answer.type === "string" ? "" : `As JSON that fits ${JSON.stringify(gate.answer)}`}
          >
            <textarea name="value" rows={2} />
          </Field>
        )}
        <Field label="Comment">
          <textarea name="comment" rows={1} placeholder="If you reject it, say what should differ" />
        </Field>
        <Failure error={answer.error} />
        <div className="row">
          <button name="verdict" value="yes" className="primary" disabled={answer.isPending}>
            Approve
          </button>
          <button name="verdict" value="no" disabled={answer.isPending}>
            Reject
          </button>
        </div>
      </form>
    </Card>
  );
}
