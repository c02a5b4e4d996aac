import { api } from "../api/client";
import { Ask, Field } from "../ui/forms";
import { Failure } from "../ui/states";

export const useStatus = () => api.useQuery("get", "/api/status", {}, { refetchInterval: 3000 });

export function KillSwitch() {
  const halt = api.useMutation("put", "/api/halt");
  return (
    <Ask
      label="Halt everything"
      tone="danger"
      confirm="Halt"
      disabled={!!useStatus().data?.halted}
      act={({ reason }) => halt.mutateAsync({ body: { halted: true, reason } })}
    >
      <p>Every run on this machine pauses, and its sandboxes end. No finished work is lost.</p>
      <Field label="Reason">
        <input name="reason" />
      </Field>
    </Ask>
  );
}

export function Halted() {
  const [halted, halt] = [useStatus().data?.halted, api.useMutation("put", "/api/halt")];
  return (
    halted && (
      <div className="notice bad row between" role="alert">
        <span>
          <b>All runs are halted.</b> {String(halted.reason ?? "")}
        </span>
        <Failure error={halt.error} />
        <button onClick={() => halt.mutate({ body: { halted: false } })}>Lift the halt</button>
      </div>
    )
  );
}
