// The views that are read from top to bottom: the evidence, the grading, and how the report was made.
const Figure = ({ finding: { name, chart, caption } }) => html`<figure class="card">
  <${Chart} chart=${chart} />
  <figcaption>
    <span>${caption}</span>
    <span class="downloads">
      <${Download} path=${`figures/${name}.pdf`}>PDF<//> <${Download} path=${`figures/${name}.png`}>PNG<//>
    </span>
  </figcaption>
</figure>`;

function Sentence({ note }) {
  const label = report.arms.find((arm) => note.text.startsWith(`${arm.label}: `))?.label;
  const rest = note.text.slice(label ? label.length + 1 : 0);
  return html`<li>${label && html`<b>${label}:</b>`}<${Linked} note=${note} text=${rest} /></li>`;
}

function Finding({ finding }) {
  const { name, question, sentences, chart, tables } = finding;
  const overallFirst = !["difficulty", "verdicts"].includes(name);
  return html`<section class="finding" id=${`about-${name}`}>
    <h3 tabindex="-1">${question}</h3>
    <ul class="sentences">${sentences.map((note) => html`<${Sentence} note=${note} />`)}</ul>
    ${chart ? html`<${Figure} finding=${finding} />` : finding.caption && html`<p class="quiet narrow">${finding.caption}</p>`}
    ${tables.map(
      (table) => html`<${FoldedTable} name=${table} id=${table === name ? name : `${name}-${table}`} overallFirst=${overallFirst} />`,
    )}
  </section>`;
}

function EvidenceView({ view, params }) {
  const chapters = [...grouped(report.findings, (finding) => finding.chapter)];
  const entry = ({ name, question }) =>
    html`<li><a href=${address(name, params)} aria-current=${name === view ? "location" : null}>${question}</a></li>`;
  return html`<div class="with-contents">
    <header>
      <h1>The evidence</h1>
      <p class="lede">
        ${chapters.length
          ? "Each question with its figure and tables. Choose a point or a number to see the problems behind it."
          : "There is none yet."}
      </p>
    </header>
    <nav class="contents" aria-label="Questions">
      ${chapters.map(([chapter, findings]) => html`<p>${chapter}</p><ul>${findings.map(entry)}</ul>`)}
    </nav>
    <div>
      ${chapters.map(
        ([chapter, findings]) => html`<h2 class="chapter">${chapter}</h2>
          ${findings.map((finding) => html`<${Finding} key=${finding.name} finding=${finding} />`)}`,
      )}
    </div>
  </div>`;
}

const GradingView = () => html`<h1>The grading</h1>
  <p class="lede">
    Answers were ${report.gradedAs}. The list starts with the verdicts that are likeliest to be mistaken, and the
    command <code>dvw grades</code> shows how to correct one.
  </p>
  ${report.remarks.map((note) => html`<${Note} note=${note} kind="notice" />`)}
  ${report.tables.overrides &&
  html`<section class="block">
    <h2>Corrections by the study's author</h2>
    <p>Every figure in this report includes them.</p>
    <${ResultTable} name="overrides" />
  </section>`}
  ${report.tables.distinct_answers &&
  html`<section class="block">
    <h2>Every distinct answer and its verdict</h2>
    <${ResultTable} name="distinct_answers" />
  </section>`}`;

function AboutView() {
  const [names, reasons] = report.tables.left_out?.view.columns.map((column) => column.cells) ?? [[], []];
  const limits = [...report.notes, ...names.map((name, row) => `The table “${name}” is left out. ${reasons[row]}`)];
  return html`<h1>How this was made</h1>
    <div class="narrow">
      <p class="lede">Each chain was written once, and graded at every cap as if it had been cut off there.</p>
      <p>
        A vote's accuracy is exact: the average over every way to choose that many of a problem's chains, with ties
        shared. Ranges come from 2,000 random redraws of the problems within each level. A difference is called clear
        if it would arise by chance in under 5% of studies, counting all the comparisons in its table.
      </p>
    </div>
    <section class="block"><h2>Words used here</h2><${Glossary} /></section>
    ${limits.length > 0 &&
    html`<section class="block">
      <h2>Notes on the data</h2>
      <ul class="sentences">${limits.map((text) => html`<li>${withCode(text)}</li>`)}</ul>
    </section>`}
    <section class="block"><h2>Problems and chains analysed</h2><${ResultTable} name="coverage" /></section>
    <section class="block"><h2>Settings</h2><${Facts} pairs=${report.settings} /></section>
    <section class="block"><h2>Software</h2><${Facts} pairs=${report.software} /></section>
    ${!isAlone() &&
    html`<section class="block">
      <h2>Downloads</h2>
      <p>The CSV files hold fractions, not percent: 0.25 is 25%. The figures are in percent.</p>
      <p class="downloads">
        ${["FINDINGS.md", "tables/README.md", ...Object.keys(report.tables).map((name) => `tables/${name}.csv`)].map(
          (path) => html`<${Download} path=${path}>${path.replace(/tables\/(?=.*csv)/, "")}<//>`,
        )}
      </p>
    </section>`}`;
}
