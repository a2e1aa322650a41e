// The frame around the views, and what happens on the way from one to another.
const TABS = { answer: "Answer", evidence: "Evidence", problems: "Problems", grading: "Grading", about: "Method" };
const VIEWS = new Map(
  Object.entries({
    answer: AnswerView,
    evidence: EvidenceView,
    problems: ProblemsView,
    problem: ProblemView,
    grading: GradingView,
    about: AboutView,
  }),
);

const viewOf = (name) => (findingNamed(name) ? "evidence" : VIEWS.has(name) ? name : "answer");

function Page({ view, params }) {
  const shown = viewOf(view);
  const tab = shown === "problem" ? "problems" : shown;
  document.title = `${shown === "problem" ? params.id : TABS[tab]} · ${report.name}`;
  return html`<header class="masthead">
      <p><b>${report.name}</b> <span>Depth versus width</span></p>
      <nav aria-label="Parts of the report">
        ${Object.entries(TABS).map(([name, words]) => html`<a href=${`#${name}`} aria-current=${name === tab ? "page" : null}>${words}</a>`)}
      </nav>
    </header>
    <main tabindex="-1">
      ${report.alerts.map((note) => html`<${Note} note=${note} kind="alert" />`)}
      ${isAlone() &&
      html`<p class="notice alone">
        This page came without the rest of its folder. The answer and the evidence are here; for the problems, the chains
        and the downloads, ask for the whole <code>report</code> folder.
      </p>`}
      <${VIEWS.get(shown)} view=${view} params=${params} />
      ${screenState.printing && shown === "answer" && html`<div class="new-page"><${EvidenceView} params=${{}} /></div>`}
    </main>`;
}

function draw() {
  render(html`<${Page} ...${here()} />`, document.getElementById("page"));
  fitTables();
}

// Start at the top of the new view, or at its question. After Back, the browser knows better where to be.
function settle() {
  const question = document.querySelector(`#about-${findingNamed(here().view)?.name} h3`);
  if (question) question.scrollIntoView();
  else scrollTo(0, 0);
  (question ?? document.querySelector("main")).focus({ preventScroll: true });
}

function arriveAt(target) {
  const before = here();
  location.hash = target;
  draw();
  const { view, params } = here();
  if (view !== before.view || params.id !== before.params.id || findingNamed(view)) return settle();
  // Another chain of the same problem: bring its start into view.
  const reader = document.querySelector(".reader");
  const top = reader?.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 1.5) reader.scrollIntoView();
}

addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  arriveAt(link.getAttribute("href"));
});
for (const name of ["popstate", "pageshow", "resize"]) addEventListener(name, draw);
for (const name of ["beforeprint", "afterprint"]) {
  addEventListener(name, () => {
    screenState.printing = document.body.classList.toggle("printing", name === "beforeprint");
    draw();
  });
}
draw();
document.fonts.ready.then(draw);
if (findingNamed(here().view) && performance.getEntriesByType("navigation")[0]?.type === "navigate") settle();
