// The charts of a patient's page.
const data = JSON.parse(document.getElementById("data").textContent);
const style = getComputedStyle(document.body);
const colour = (name) => style.getPropertyValue(`--${name}`);
const font = { family: style.fontFamily, size: 13, color: colour("ink") };
const axis = { gridcolor: colour("line"), zerolinecolor: colour("line"), automargin: true };

function draw(element, traces, layout) {
  const plain = { font, paper_bgcolor: "transparent", plot_bgcolor: "transparent" };
  Plotly.newPlot(element, traces, { ...plain, ...layout }, { staticPlot: true, responsive: true }).then(() => {
    // Lets a printed page scale the chart to the paper.
    for (const svg of element.querySelectorAll("svg.main-svg")) {
      svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    }
  });
}

// Plotly reads some tags in a label as markup.
const asText = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function drawScores() {
  const places = data.scores.map((_, place) => place);
  const parts = [
    ["Fit", 4, "pale", ""],
    ["Recent adherence", 2, "accent", "/"],
    ["Difficulty trend", 3, "warm", "x"],
  ];
  const traces = parts.map(([name, index, shade, shape]) => ({
    type: "bar",
    orientation: "h",
    name,
    y: places,
    x: data.scores.map((score) => score[index]),
    marker: { color: colour(shade), pattern: { shape, fillmode: "overlay", fgcolor: "#fff", fgopacity: 0.45, size: 6 } },
  }));
  const ticktext = data.scores.map(([label, planned]) => `${asText(label.slice(0, 32))} ${planned ? "●" : "\u2002\u2009"} `);
  const at = data.threshold;
  draw(document.getElementById("score-chart"), traces, {
    barmode: "relative",
    bargap: 0.3,
    height: 90 + 25 * places.length,
    margin: { l: 10, r: 10, t: 24, b: 30 },
    legend: { orientation: "h", traceorder: "normal", yref: "container", y: 0, yanchor: "bottom" },
    xaxis: axis,
    yaxis: { automargin: true, autorange: false, range: [places.length - 0.5, -0.5], tickvals: places, ticktext, showgrid: false, zeroline: false },
    shapes: [{ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { color: colour("ink"), dash: "dash", width: 2 } }],
    annotations: [{ x: at, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, text: `Threshold ${at.toFixed(3)}` }],
  });
}

function drawHistories() {
  const DAY = 86400000;
  const date = (days) => new Date(Date.parse(data.planStart) + days * DAY).toISOString().slice(0, 10);
  const earliest = Math.min(...Object.values(data.histories).map((history) => history.days[0]));
  const dots = (days, y, yaxis) => ({ x: days.map(date), y, yaxis, mode: "markers", marker: { size: 5, color: colour("muted") } });
  const line = (days, y, yaxis, shade) => ({ x: days.map(date), y, yaxis, mode: "lines", line: { width: 2, color: colour(shade) } });
  const title = (text) => ({ text, font: { size: 12 }, standoff: 4 });
  for (const element of document.querySelectorAll("[data-protocol]")) {
    const { days, adherence, recent, dmDays, dm, smoothed } = data.histories[element.dataset.protocol];
    const traces = [dots(days, adherence, "y"), line(days, recent, "y", "accent"), dots(dmDays, dm, "y2"), line(dmDays, smoothed, "y2", "warm")];
    draw(element, traces, {
      font: { ...font, size: 11 },
      showlegend: false,
      height: 210,
      margin: { l: 56, r: 8, t: 4, b: 24 },
      xaxis: { ...axis, type: "date", anchor: "y2", autorange: false, range: [date(earliest - 1), date(0)], tickformat: "%-d %b", nticks: 5, showgrid: false },
      yaxis: { ...axis, domain: [0.55, 1], autorange: false, range: [-0.1, 1.1], tickvals: [0, 0.5, 1], title: title("Adherence") },
      yaxis2: { ...axis, domain: [0, 0.45], nticks: 4, title: title("Difficulty") },
    });
  }
}

drawScores();
drawHistories();
