export { Cards } from "./Cards";
export { Chart } from "./Chart";
export { Goals, Stats } from "./Figures";
export { Form, Toggles } from "./Inputs";
export { Hero } from "./Hero";
export { List, Questions, Steps, Table } from "./Lists";
export type * from "./types";
