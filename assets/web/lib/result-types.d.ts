// The result's types, which `npm run lint` generates from its JSON Schema, and what the page adds.

import type * as Schema from "./result-schema.js";

export type * from "./result-schema.js";

export type SettingValue = string | number | boolean | number[] | number[][] | string[] | null;
export type Settings = Schema.Settings & Record<string, SettingValue | undefined>;
export type Model = Schema.ModelFacts;
export type AnswerName = "standard" | "grouped";
export type LaneName = AnswerName | "following";
export type Lane = Pick<Schema.Answer, "steps"> & Partial<Schema.Answer>;

/** `view` is how the page showed it when it was saved. */
export type Finished = Omit<Schema.PinnedRun, "settings"> & {
  settings: Settings;
  pinned?: Finished[];
  view?: unknown;
};

/** A result as far as its groups. */
export type Folded = Omit<Finished, LaneName | "agreement" | "timings">;

/** Groups alone, a run with some of its steps, or a finished one. `drift` may come early. */
export type Result = Folded &
  Partial<Record<LaneName, Lane>> & { agreement?: Schema.Agreement; drift?: number };

export type LayerChoice = { layer: number; head: number | null };

/** Any layer's attention, with every relation that is stronger than `listed_above`. */
export type LayerAttention = Schema.Attention &
  LayerChoice & { relations: Schema.Relation[]; listed_above: number };

/** A part of a layer's attention. `top` and `left` are the places of its first tokens. */
export type CloseUp = Schema.Attention & LayerChoice & { top: number; left: number };

export type Estimate = { value: number; low: number; high: number };
export type EvaluationRow = {
  rule: string;
  merge: Model["merge"];
  fold?: string;
  compression: number | null;
  ratio: number;
  cache_ratio?: number;
  kl: Estimate;
  kept?: Estimate | null;
  standard_right?: number;
};
export type Evaluation = { file: string; model: Model; prompts: number; rows: EvaluationRow[] };

/** Null where the answer can't be judged, and undefined where none was expected. */
export type Mark = Schema.Answer["right"];

export type Summary = {
  kl_bits: number;
  first_divergence: number | null;
  standard_right?: boolean | string | null;
  grouped_right?: boolean | string | null;
};

/** A row of a file of prompts, with its other cells. */
export type RowLabel = { line: number; columns?: Record<string, string> };
export type BadRow = RowLabel & { error: string; prompt?: string };
export type AnsweredRow = { row: Finished & RowLabel; summary: Summary };
export type RowOutcome = AnsweredRow | { row: BadRow; summary: BadRow };
