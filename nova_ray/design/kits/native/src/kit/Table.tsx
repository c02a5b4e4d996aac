import { ScrollView, View } from "react-native";
import { Panel } from "./Panel";
import { Line, shared } from "./parts";
import { spoken, Words } from "./text";
import { GAP } from "./theme";
import type { Props, TableData } from "./types";

// A set width, the same in each row, keeps the columns in line.
const cell = { width: 112, flexGrow: 1 };

export function Table({ title, columns, items, look }: Props<TableData>) {
  return (
    <Panel look={look} title={title} empty={!items.length}>
      <ScrollView horizontal style={{ flexGrow: 0 }} contentContainerStyle={{ flexGrow: 1 }}>
        <View style={{ flexGrow: 1, gap: GAP }}>
          {/* A screen reader hears each column's name with its cell. */}
          <View aria-hidden style={[shared.row, { minHeight: 0 }]}>
            {columns.map((column, at) => (
              <Words key={at} size="small" tone="muted" strong style={cell}>
                {column}
              </Words>
            ))}
          </View>
          {items.map((row, at) => (
            <Line key={at} accessible aria-label={spoken(...row.map((text, column) => `${columns[column]}: ${text}`))}>
              {row.map((text, column) => (
                <Words key={column} style={cell}>
                  {text}
                </Words>
              ))}
            </Line>
          ))}
        </View>
      </ScrollView>
    </Panel>
  );
}
