// Draws the charts that the server describes, and keeps the page up to date.
"use strict";

const main = document.querySelector("main");
const plotlyAddress = document.currentScript.dataset.plotly;
const sources = new WeakMap([...main.children].map((section) => [section, section.outerHTML]));
let plotly;

// A report has Plotly inside it. The dashboard shows its text first, and then fetches Plotly.
function loadPlotly() {
  plotly ??= !plotlyAddress || new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: plotlyAddress, onload: resolve });
    script.onerror = (error) => {
      plotly = null;
      reject(error);
    };
    document.head.append(script);
  });
  return plotly;
}

async function drawCharts() {
  const charts = [...main.querySelectorAll("[data-figure]")].map((chart) => [chart, JSON.parse(chart.dataset.figure)]);
  for (const [chart, { layout }] of charts) chart.style.height = `${layout.height}px`;
  for (const [chart, { data, layout }] of charts) {
    await loadPlotly();
    await Plotly.react(chart, data, layout, { displayModeBar: false, showTips: false, responsive: true });
    delete chart.dataset.figure;
    await new Promise((resolve) => setTimeout(resolve)); // lets the browser show this one before the next
  }
}

// The old chart moves into the new section, which keeps its zoom; tables keep their scrolling.
function replaceSection(old, fresh) {
  const offsets = [...old.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  const [chart, wanted] = [old, fresh].map((section) => section.querySelector(".chart"));
  if (chart && wanted) {
    chart.dataset.figure = wanted.dataset.figure;
    wanted.replaceWith(chart);
  }
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, at) => box.scrollTo(...(offsets[at] ?? [0, 0])));
}

function update(page) {
  const freshMain = page.querySelector("main");
  const sections = [...freshMain.children];
  for (const old of [...main.children]) if (!sections.some(({ id }) => id === old.id)) old.remove();
  sections.forEach((fresh, at) => {
    const old = main.children[at];
    sources.set(fresh, fresh.outerHTML);
    if (old?.id !== fresh.id) main.insertBefore(fresh, old ?? null);
    else if (sources.get(old) !== sources.get(fresh)) replaceSection(old, fresh);
  });
  main.dataset.refresh = freshMain.dataset.refresh;
  document.title = page.title;
}

async function follow() {
  let cost = 0;
  while (Number(main.dataset.refresh)) {
    // A page that is slow to make is asked for less often, so that watching takes little from the job.
    await new Promise((resolve) => setTimeout(resolve, Math.max(1000 * main.dataset.refresh, 10 * cost)));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const started = performance.now();
    const stale = document.getElementById("stale");
    try {
      const answer = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      if (answer.status >= 500) throw new Error(answer.statusText);
      update(new DOMParser().parseFromString(await answer.text(), "text/html"));
      await drawCharts();
      cost = Math.min(performance.now() - started, 3000);
      stale.hidden = true;
    } catch {
      stale.hidden = false;
    }
  }
}

// A page without charts loads Plotly too: the browser keeps the compiled code, which is most of a job page's time.
addEventListener("load", () => setTimeout(() => Promise.all([drawCharts(), loadPlotly()]).finally(follow)));
