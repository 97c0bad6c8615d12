// A visitor's own files: a saved result to reopen, or prompts to run into a summary table.

class Files {
  constructor({ limits, rowsAtOnce }, settingsNow, open) {
    Object.assign(this, { limits, rowsAtOnce, settingsNow, done: [] });
    this.open = (result, status) => {
      open(result, status);
      $("views").scrollIntoView();
    };
    this.whenChosen("open", async (file) => {
      this.open(await sendFile("open", file, limits.RESULT_BYTES), `Reopened from ${file.name}; the model didn't run.`);
      say("files-status", `Opened ${file.name}.`);
    });
    this.whenChosen("upload", (file) => this.run(file));
    $("stop-batch").addEventListener("click", () => channels.batch.cancel());
    $("save-rows").addEventListener("click", () => {
      download("wordfold-results.jsonl", this.done.map(({ row }) => `${JSON.stringify(row)}\n`).join(""));
    });
    $("save-summary").addEventListener("click", () => this.reporting(async () => {
      download("wordfold-summary.csv", await (await ask("summary", { rows: this.done.map(({ summary }) => summary) })).blob());
    }));
    say("files-status", `A file of prompts may hold ${limits.UPLOAD_ROWS} rows and ${limits.UPLOAD_BYTES / 1e6} MB. It runs with the settings above.`);
  }

  whenChosen(name, handle) {
    $(name).addEventListener("change", async ({ target }) => {
      const [file] = target.files;
      target.value = ""; // so that the same file can be chosen again
      if (file) await this.reporting(() => handle(file));
    });
  }

  async reporting(work) {
    $("files-status").classList.remove("wf-failed");
    try {
      await work();
    } catch (error) {
      $("files-status").classList.add("wf-failed");
      say("files-status", error.message);
    }
  }

  async run(file) {
    const rows = await sendFile("rows", file, this.limits.UPLOAD_BYTES);
    const settings = this.settingsNow();
    const done = (this.done = []);
    const progress = (verb) => say("files-status", `${verb}: ${done.length} of ${count(rows.length, "row")} of ${file.name}.`);
    const add = (entry) => {
      done.push(entry);
      $("rows").append(this.tableRow(entry, file.name));
      progress("Running");
    };
    $("rows").replaceChildren();
    $("batch").hidden = $("stop-batch").hidden = false;
    progress("Running");
    while (done.length < rows.length && done === this.done) {
      const next = rows.slice(done.length, done.length + this.rowsAtOnce);
      const bad = next.findIndex((row) => row.error);
      if (bad === 0) add({ row: next[0], summary: next[0] });
      else if (!await channels.batch.call({ rows: bad < 0 ? next : next.slice(0, bad), settings }, (m) => m.row && add(m))) break;
    }
    if (done !== this.done) return;
    $("stop-batch").hidden = true;
    progress(done.length < rows.length ? "Stopped" : "Done");
  }

  tableRow({ row, summary }, name) {
    const cell = (content, more) => el("td", more, content);
    if (row.error) return el("tr", {}, cell(row.line), cell(row.error, { colspan: 4, class: "wf-failed" }));
    return el("tr", {},
      cell(row.line),
      cell(button(shorten(row.prompt, 90), () => this.open(row, `Line ${row.line} of ${name}.`))),
      cell(`${summary.ratio.toFixed(2)}×`),
      cell(summary.kl_bits.toFixed(3)),
      cell(summary.first_divergence === null ? "identical" : `part at token ${summary.first_divergence + 1}`));
  }
}
