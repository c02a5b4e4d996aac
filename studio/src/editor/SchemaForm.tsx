import { words } from "../format";
import { Field } from "../ui/forms";
import type { Fields } from "./document";

interface Props {
  schema: { required?: string[]; properties: Record<string, Fields> };
  names: string[];
  of: Fields;
  set: (name: string, value: unknown) => void;
  left?: (name: string, value: string) => void;
}

const LONG = ["prompt", "system", "code", "check", "question", "details"];

/** Inputs for some of a schema's properties. An emptied one is taken out of the file. */
export function SchemaForm({ schema, names, of, set, left }: Props) {
  return names.map((name) => {
    const property = schema.properties[name];
    const { type, enum: options } = property.anyOf?.[0] ?? property;
    const [value, label] = [of[name], words(name)];
    if (type === "boolean") {
      return (
        <label key={name} className="check" title={property.description}>
          <input
            type="checkbox"
            defaultChecked={!!value}
            onChange={(event) => set(name, event.target.checked || undefined)}
          />{" "}
          {label}
        </label>
      );
    }
    const form = FORMS[type] ?? FORMS.string;
    const common = {
      defaultValue: value == null ? "" : form.show(value),
      placeholder: form.example ?? `${property.default ?? ""}`,
      onChange: ({ target }: { target: { value: string } }) =>
        set(name, target.value ? form.read(target.value) : undefined),
    };
    return (
      <Field key={name} label={label} hint={property.description}>
        {options ? (
          <select {...common}>
            <option value="" />
            {options.map((option: string) => (
              <option key={option}>{option}</option>
            ))}
          </select>
        ) : LONG.includes(name) || form.example ? (
          <textarea {...common} rows={form.example ? 2 : 3} spellCheck={false} />
        ) : (
          <input
            {...common}
            type={form === FORMS.string ? "text" : "number"}
            step="any"
            onBlur={(event) => left?.(name, event.target.value)}
          />
        )}
      </Field>
    );
  });
}

const lines = (text: string) => text.match(/\S(.*\S)?/g) ?? [];
const FORMS: Record<string, { show: (value: any) => string; read: (text: string) => unknown; example?: string }> = {
  string: { show: String, read: String },
  integer: { show: String, read: Number },
  number: { show: String, read: Number },
  array: { show: (value) => [value].flat().join("\n"), read: lines, example: "One to a line" },
  object: {
    show: (value) =>
      Object.entries(value)
        .map(([name, expression]) => `${name} = ${expression}`)
        .join("\n"),
    read: (text) =>
      Object.fromEntries(
        lines(text).map((line) =>
          /^(.*?)\s*(?:=\s*(.*))?$/
            .exec(line)!
            .slice(1)
            .map((part) => part ?? ""),
        ),
      ),
    example: "name = expression",
  },
};
