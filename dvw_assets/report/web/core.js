// The address, loading on demand, and small parts. The whole page is a function of the address and what has loaded.
// Text from problems and models only ever reaches it as text nodes.
const { h, render, Fragment, useLayoutEffect, useMemo, useRef, useState, htm, Plot } = libraries;
const html = htm.bind(h);
const report = JSON.parse(document.getElementById("report").textContent);
const screenState = { printing: false, lastChange: {} };
const BURST_MILLISECONDS = 1000;
const MOST_CHAIN_FILES = 12;

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)];
const ascending = (numbers) => distinct(numbers).sort((a, b) => a - b);
const capName = (cap) => (report.wholeChains ? "full length" : count(cap));
const armOf = (model, mode) => report.arms.find((arm) => arm.model === model && arm.mode === mode);
const rowsOf = (columns) => {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) => {
    const made = {};
    for (const name of names) made[name] = columns[name][row];
    return made;
  });
};

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) groups.get(key(item))?.push(item) ?? groups.set(key(item), [item]);
  return groups;
}

// An address is #view?name=value&...
function here() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { view: view || "answer", params: Object.fromEntries(new URLSearchParams(query)) };
}

function address(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  return `#${view}${String(query) && "?"}${query}`;
}

const changed = (changes) => address(here().view, { ...here().params, ...changes });

// Typing and dragging name their control as `burst`, so that Back undoes all of it in one step.
function change(changes, burst) {
  const { lastChange } = screenState;
  const continued = burst && burst === lastChange.burst && Date.now() - lastChange.time < BURST_MILLISECONDS;
  screenState.lastChange = { burst, time: Date.now() };
  if (continued) location.replace(changed(changes));
  else location.hash = changed(changes);
  draw();
}

// Where a table's row or a chart's point leads.
function addressOf(place) {
  const { model, mode, other_model, other_mode, problem_id, difficulty, level, subject, strategy } = place;
  const within = (budget) => report.caps.findLast((cap) => cap <= budget);
  const [, n = place.n, ownCap = place.cap] = strategy?.match(/^(\d+)x(\d+)$/)?.map(Number) ?? [];
  const cap = ownCap || within(place.budget);
  const arm = armOf(model, mode)?.label;
  if (problem_id != null) return address("problem", { id: problem_id, arm, cap });
  const one = place.next_cap ?? (strategy ? cap : within(place.budget));
  return address("problems", {
    arm,
    other: armOf(other_model, other_mode)?.label,
    n: place.next_cap || (!strategy && !n) ? 1 : n,
    replayed: strategy && !n ? "yes" : null,
    cap,
    one: one === cap ? null : one,
    levels: level ?? (difficulty === "all" ? null : report.difficulties[difficulty]?.join()),
    subject,
    rest: place.own ? "shown" : null,
  });
}

const MISSING = Symbol("missing");
const files = new Map();
window.dvwLoaded = (content) => (document.currentScript.content = content);

// A file's content, prepared once: undefined while it loads, and MISSING if it cannot be. The page is drawn again then.
function need(path, prepare = (content) => content) {
  if (!files.has(path)) {
    files.set(path, undefined);
    const script = Object.assign(document.createElement("script"), { src: path });
    script.onload = script.onerror = (event) => {
      const failed = event.type === "error" || (path in ownFiles && script.content === undefined);
      files.set(path, failed ? MISSING : prepare(script.content));
      script.remove();
      const chains = [...files.keys()].filter((name) => name.startsWith("chains/"));
      chains.slice(0, -MOST_CHAIN_FILES).forEach((name) => files.delete(name));
      draw();
    };
    document.head.append(script);
  }
  return files.get(path);
}

const ownFiles = Object.fromEntries(Object.values(report.files).map((path) => [path, true]));
const needData = (name, prepare) => (report.files[name] ? need(report.files[name], prepare) : MISSING);
const isAlone = () => needData("present") === MISSING;

// What to show in place of files that have not loaded, or nothing if all have.
function waitingFor(...contents) {
  if (contents.includes(MISSING)) {
    return html`<p class="notice" role="status">
      This part is in other files of the report's folder, and they are not beside this page. Ask for the
      whole <code>report</code> folder. If the study has been run again since you opened the page, reload it.
    </p>`;
  }
  return contents.includes(undefined) ? html`<p class="quiet loading" role="status">Loading…</p>` : null;
}

const Download = ({ path, children }) => (isAlone() ? null : html`<a class="download" href=${path}>${children}</a>`);

const Menu = ({ label, value, options, onChange }) => html`<label class="field">
  <span>${label}</span>
  <select autocomplete="off" value=${String(value ?? "")} onChange=${(event) => onChange(event.target.value)}>
    ${options.map(([each, name]) => html`<option key=${each} value=${String(each)}>${name}</option>`)}
  </select>
</label>`;

const Search = ({ label, value, onChange }) => html`<label class="field wide">
  <span>${label}</span>
  <input type="search" autocomplete="off" value=${value ?? ""} onInput=${(event) => onChange(event.target.value)} />
</label>`;

const Switch = ({ label, value, options, onChange }) => html`<div class="switch" role="group" aria-label=${label}>
  ${options.map(
    ([each, name]) =>
      html`<button key=${each} aria-pressed=${String(each === value)} onClick=${() => onChange(each)}>${name}</button>`,
  )}
</div>`;

const Facts = ({ pairs }) => html`<dl class="facts">
  ${pairs.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
</dl>`;

// A sentence, in which the problem that it names is a link.
function Linked({ note, text = note.text }) {
  const name = `problem ${note.problem_id}`;
  const at = note.problem_id == null || isAlone() ? -1 : text.lastIndexOf(name);
  const plain = (part) => withCode(part, /`(dvw \w+)`/); // other backticks may be a model's
  return at < 0 ? plain(text) : [text.slice(0, at), html`<a href=${addressOf(note)}>${name}</a>`, plain(text.slice(at + name.length))];
}

const Note = ({ note, kind }) => html`<p class=${kind}><${Linked} note=${note} /></p>`;
const withCode = (text, code = /`([^`]*)`/) => text.split(code).map((part, odd) => (odd % 2 ? html`<code>${part}</code>` : part));
