// The list of problems, with each one's accuracy at a chosen split.
const LONGEST_PREVIEW = 220;

const needProblems = () =>
  needData("problems", (columns) => rowsOf(columns).map((problem, number) => ({ ...problem, number })));
const armNamed = (label) => report.arms.find((arm) => arm.label === label);

// For each arm and vote size, the scores by problem.
const needScores = (cap) =>
  needData(`scores-${cap}`, ({ arm, problem, n, maj, cut_share }) => {
    const votes = report.arms.map(() => new Map());
    const cut = report.arms.map(() => []);
    n.forEach((size, row) => {
      if (!votes[arm[row]].has(size)) votes[arm[row]].set(size, []);
      votes[arm[row]].get(size)[problem[row]] = maj[row];
      cut[arm[row]][problem[row]] = cut_share[row];
    });
    return { votes, cut };
  });

const spreadOf = (values) => {
  const known = values.filter((value) => value != null);
  return known.length ? Math.max(...known) - Math.min(...known) : 0;
};

// How strongly a problem belongs in each list. `pairs` has each arm's scores, of one chain and of the vote.
const KINDS_OF_PROBLEM = {
  wrong: ["Every chain is wrong", (pairs) => pairs.some(([one]) => one != null) && pairs.flat().every((score) => !score)],
  vote: ["The vote differs from one chain", (pairs) => Math.max(...pairs.map(spreadOf))],
  arms: ["The models or modes differ", (pairs) => Math.max(...[0, 1].map((side) => spreadOf(pairs.map((pair) => pair[side]))))],
};

function Preview({ question }) {
  const text = question.replace(/\[asy\][^]*?\[\/asy\]/g, "[diagram]");
  const pieces = piecesOf(text);
  const end = pieces.find((piece) => piece.tex && piece.start < LONGEST_PREVIEW && piece.end > LONGEST_PREVIEW)?.end ?? LONGEST_PREVIEW;
  const inline = pieces.map((piece) => ({ ...piece, display: false }));
  return html`<span class="preview">${typeset(text, inline, 0, end)}${text.length > end && "…"}</span>`;
}

function problemColumns(problems, arms, sides, cap) {
  const column = (name, label, cells, more) => ({ name, label, cells, ...more });
  const percents = (name, arm, short, scores) => {
    const values = problems.map(({ number }) => scores?.[number] ?? null);
    const cells = values.map((value) => (value == null ? "" : `${Math.round(100 * value)}%`));
    const group = report.arms.length > 1 ? arm.label : null;
    return column(name, group ? `${group}: ${short.toLowerCase()}` : short, cells, { values, numeric: true, shaded: true, group, short });
  };
  const title = (row) => {
    const { id, question, level, subject } = problems[row];
    const details = [report.difficulties.all.length > 1 && `level ${level}`, subject].filter(Boolean).join(" · ");
    return html`<a href=${address("problem", { id, arm: here().params.arm, cap })}>${id}</a>
      ${details && html` <span class="quiet">${details}</span>`}${question && html`<${Preview} question=${question} />`}`;
  };
  return [
    column("problem", "Problem", problems.map(({ id }) => id), { render: title }),
    ...arms.flatMap((arm) => {
      const index = report.arms.indexOf(arm);
      const scored = sides.map(({ name, short, n, scores }) => percents(`${name}${index}`, arm, short, scores.votes[index].get(n)));
      const cut = { ...percents(`cut${index}`, arm, "Chains cut off", sides.at(-1).scores.cut[index]), shaded: false };
      return [...scored, ...(arms.length === 1 ? [cut] : [])].filter(({ cells }) => cells.some(Boolean));
    }),
  ];
}

function ProblemsView({ params }) {
  const heading = html`<h1>The problems</h1>`;
  const caps = report.caps.filter((cap) => report.files[`scores-${cap}`]);
  if (!caps.length) return html`${heading}<p class="lede">No problem has graded chains yet.</p>`;
  const capOf = (text, usual) => (text && caps.includes(Number(text)) ? Number(text) : usual);
  const cap = capOf(params.cap, caps.at(-1));
  const oneCap = capOf(params.one, cap);
  const [problems, scores, oneScores] = [needProblems(), needScores(cap), needScores(oneCap)];
  const waiting = waitingFor(problems, scores, oneScores);
  const asked = distinct([params.arm, params.other].map(armNamed).filter(Boolean));
  const arms = asked.length ? asked : report.arms;
  const numbers = arms.map((arm) => report.arms.indexOf(arm));
  const sizes = scores?.votes ? ascending(numbers.flatMap((arm) => [...scores.votes[arm].keys()])) : [];
  const n = sizes.includes(Number(params.n)) ? Number(params.n) : (sizes.at(-1) ?? 1);
  const known = Array.isArray(problems) ? problems : [];
  const levels = ascending(known.map(({ level }) => level));
  const subjects = distinct(known.map(({ subject }) => subject).filter(Boolean)).sort(naturally);
  const menu = (label, name, value, options, more) =>
    options.length > 1 &&
    html`<${Menu} key=${name} ...${{ label, value, options }} onChange=${(each) => change({ [name]: each, ...more })} />`;
  // An address may ask for what the menu lacks, such as several levels: the menu must still tell the truth.
  const choices = (pairs, value) =>
    pairs.length > 1 || value ? [["", "any"], ...new Map([...pairs, ...(value && !new Map(pairs).has(value) ? [[value, value]] : [])])] : [];
  const armChoices = choices(report.arms.map(({ label }) => [label, label]));
  const kind = Object.hasOwn(KINDS_OF_PROBLEM, params.show ?? "") ? params.show : "";
  const kinds = Object.entries(KINDS_OF_PROBLEM).filter(([name]) => name !== "arms" || report.arms.length > 1);
  const controls = html`<div class="controls">
      <${Search} label="Find" value=${params.find} onChange=${(find) => change({ find }, "find")} />
      ${menu("Show", "show", kind, [["", "All problems"], ...kinds.map(([name, [words]]) => [name, words])])}
      ${menu("Level", "levels", params.levels, choices(levels.map((level) => [String(level), level]), params.levels))}
      ${menu("Subject", "subject", params.subject, choices(subjects.map((each) => [each, each]), params.subject))}
      ${known.some(({ compared }) => !compared) &&
      menu("Problems", "rest", params.rest === "shown" ? "shown" : "", [["", "Those behind the figures"], ["shown", "All with chains"]])}
    </div>
    <div class="controls">
      ${menu("Model", "arm", asked[0]?.label, armChoices, { other: null })}
      ${asked.length > 0 && menu("Compared with", "other", asked[1]?.label, [["", "none"], ...armChoices.slice(1).filter(([label]) => label !== asked[0].label)])}
      ${menu("Chains in the vote", "n", n, sizes.map((size) => [size, size]))}
      ${menu("Their cap", "cap", cap, caps.map((each) => [each, count(each)]))}
      ${menu("Cap of the one chain", "one", oneCap === cap ? "" : oneCap, caps.length > 1 ? [["", "the same"], ...caps.map((each) => [each, count(each)])] : [])}
    </div>`;

  const list = () => {
    const split = (size, each) =>
      report.wholeChains ? (size > 1 ? `Vote of ${size}` : "One chain") : `${size > 1 ? `Vote of ${size}\xa0×\xa0` : "One chain of\xa0"}${count(each)}`;
    const sides = [{ name: "one", short: split(1, oneCap), n: 1, scores: oneScores }];
    if (n > 1 || oneCap !== cap) sides.push({ name: "vote", short: split(n, cap), n, scores });
    const words = (params.find ?? "").trim().toLowerCase().split(/\s+/);
    const pairsOf = ({ number }) => numbers.map((arm) => sides.map((side) => side.scores.votes[arm].get(side.n)?.[number]));
    const strength = problems.map((problem) => {
      const text = `${problem.id} ${problem.question ?? ""} ${problem.subject ?? ""} ${problem.gold}`.toLowerCase();
      const wanted =
        (problem.compared || params.rest === "shown") &&
        (!params.levels || params.levels.split(",").includes(String(problem.level))) &&
        (!params.subject || problem.subject === params.subject) &&
        words.every((word) => text.includes(word));
      return wanted ? Number(kind ? KINDS_OF_PROBLEM[kind][1](pairsOf(problem)) : 1) : 0;
    });
    const rows = problems.map(({ number }) => number).filter((row) => strength[row] > 0);
    rows.sort((a, b) => strength[b] - strength[a]);
    const view = { columns: problemColumns(problems, arms, sides, cap), places: [] };
    const everything = { find: null, show: null, levels: null, subject: null };
    return html`<p role="status" class=${rows.length ? "quiet" : "notice"}>
        ${rows.length
          ? `${counted(rows.length, "problem")}. A shaded number is the chance of getting the problem right, over every choice of its stored chains.`
          : html`No problem matches. <a href=${changed(everything)}>Show all problems</a>`}
      </p>
      ${rows.length > 0 && html`<${Table} id="list" label="Problems" ...${{ view, rows }} />`}`;
  };
  const replayed =
    params.replayed &&
    html`<p class="notice">That strategy is no single split, so it has no column here. These are the chains that it was tried on.</p>`;
  return html`${heading}${replayed}${problems !== MISSING && controls}${waiting ?? list()}`;
}
