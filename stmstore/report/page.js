"use strict";
const facts = JSON.parse(document.getElementById("facts").textContent);
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const PALETTE = ["#3b7dd8", "#ef8a3c", "#3aa675", "#d9577a", "#8d6fd1", "#d4b12f", "#38b0c4", "#a9714b", "#7fae3f", "#c76bc0"];
const MOST_LIVES = 80;
let topic = facts.topics[0];
let user = facts.users[0];

// Everything that came from a post is added as a text node, never as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Plotly reads tags in labels.
function label(text, longest = 18) {
  const letters = [...text];
  const cut = letters.length > longest ? letters.slice(0, longest - 1).join("") + "…" : text;
  return cut.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%{", "% {");
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const narrow = () => innerWidth < 860;
const fill = (id, children, otherwise) =>
  byId(id).replaceChildren(...(children.length ? children : [make("p", { className: "muted" }, otherwise)]));

function plot(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, fixedrange: true };
  const look = {
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", showlegend: false,
    font: { color: colour("muted"), family: getComputedStyle(document.body).fontFamily },
    hoverlabel: { bgcolor: colour("card"), font: { color: colour("ink") }, namelength: -1 },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    xaxis: { ...axis, type: "date", showgrid: false, ...xaxis }, yaxis: { ...axis, ...yaxis },
  };
  return Plotly.react(id, traces, { ...look, ...layout }, { displayModeBar: false, responsive: true });
}

function choice(chosen, choose, title, count, detail) {
  const button = make("button", { onclick: choose, lang: "zh" }, make("b", {}, title), make("small", {}, number(count)), make("small", {}, detail));
  button.setAttribute("aria-pressed", chosen);
  return button;
}

function matching(items, textsOf) {
  const terms = byId("search").value.normalize("NFKC").toLowerCase().split(/\s+/).filter(Boolean);
  const holds = (texts) => terms.every((term) => texts.some((text) => text.toLowerCase().includes(term)));
  const [first, second] = [0, 1].map((tier) => items.filter((item) => holds(textsOf(item)[tier])));
  return [...new Set([...first, ...second])];
}
const matchingTopics = () => matching(facts.topics, (t) => [[t.name, ...t.words], t.posts.map((post) => post.text)]);
const matchingUsers = () => matching(facts.users, (u) => [[u.id, u.name], [...u.tags, ...u.history.map(([tag]) => tag)]]);

function showLists() {
  const topics = matchingTopics();
  byId("topic-count").textContent = `${topics.length} of ${number(facts.live + facts.retired)}`;
  fill("topic-list", topics.map((t) =>
    choice(t === topic, () => chooseTopic(t), t.name, t.size, (t.retired ? "retired · " : "") + t.words.slice(3, 10).join(" "))), "No topic matches.");
  fill("user-list", matchingUsers().map((u) =>
    choice(u === user, () => chooseUser(u), u.name, u.posts, u.tags.slice(0, 5).join(" "))), "No user matches.");
}

function chooseTopic(chosen, reveal) {
  topic = chosen;
  showLists();
  byId("topic").hidden = !topic;
  if (!topic) return;
  const span = topic.days ? ` · ${topic.days.join(" to ")}` : "";
  byId("topic-name").textContent = topic.name;
  byId("topic-facts").textContent = `Topic ${topic.id} · ${number(topic.size)} posts${span} · ${topic.retired ? "retired" : "live"}`;
  fill("topic-words", topic.words.map((word, rank) => {
    const bar = make("div", {}, word);
    bar.style.setProperty("--share", `${(100 * topic.weights[rank]) / topic.weights[0]}%`);
    return bar;
  }), "None.");
  fill("topic-posts", topic.posts.map((post) =>
    make("blockquote", {}, make("p", {}, post.text), make("small", {}, [post.user, post.day].filter(Boolean).join(" · ")))), "Its posts have been pruned.");
  const first = Math.max(Math.min(topic.trend.findIndex(Boolean) - 2, facts.periods.length - 12), 0);
  plot("topic-trend", [{ type: "bar", x: facts.periods.slice(first), y: topic.trend.slice(first), marker: { color: colour("accent") }, hovertemplate: "%{x}: %{y} posts<extra></extra>" }], {});
  if (reveal) byId("topic").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function chooseUser(chosen) {
  user = chosen;
  showLists();
  byId("people").hidden = !user;
  if (!user) return;
  byId("user-name").replaceChildren(user.name, " ", make("small", {}, `${number(user.posts)} posts`));
  fill("user-tags", user.tags.map((tag) => make("span", { className: "chip" }, tag)), "None yet.");
  fill("user-neighbours", user.neighbours.map((other) => {
    const known = facts.users.find((u) => u.id === other.id);
    const properties = { className: "chip", ...(known && { onclick: () => chooseUser(known) }) };
    return make(known ? "button" : "span", properties, other.name, make("small", {}, other.relations));
  }), "No shared hashtags, mentions or replies.");
  const centre = ([, posts]) => posts.reduce((sum, n, period) => sum + n * period, 0) / posts.reduce((sum, n) => sum + n, 0);
  const rows = [...user.history].sort((a, b) => centre(b) - centre(a));
  byId("user-history").style.height = `${60 + 24 * rows.length}px`;
  plot("user-history", [{
    type: "heatmap", x: facts.periods, y: rows.map((_, row) => row), customdata: rows.map(([, posts]) => posts),
    z: rows.map(([, posts]) => posts.map((n) => (n ? Math.sqrt(n) : null))), zmin: 0, xgap: 1, ygap: 3, showscale: false, hoverongaps: false,
    colorscale: [[0, colour("wash")], [1, colour("accent")]], hovertemplate: "%{x}: %{customdata} posts<extra></extra>",
  }], { height: 60 + 24 * rows.length, yaxis: { showgrid: false, tickvals: rows.map((_, row) => row), ticktext: rows.map(([tag]) => label(tag, 10)) } });
}

async function showTime() {
  byId("time").hidden = facts.periods.length < 2;
  if (facts.periods.length < 2) return;
  const bySize = [...facts.topics].sort((a, b) => b.size - a.size);
  plot("stream", bySize.slice(0, PALETTE.length).map((t, place) => ({
    x: facts.periods, y: t.trend.map((posts, period) => posts / (facts.totals[period] || 1)), name: label(t.name),
    stackgroup: "all", mode: "lines", line: { width: 0, color: PALETTE[place] }, fillcolor: PALETTE[place] + "d9", hovertemplate: "%{y:.1%}",
  })), { showlegend: true, hovermode: "x unified", legend: narrow() ? { orientation: "h" } : {}, yaxis: { tickformat: ".0%" } });

  const lives = bySize.filter((t) => t.days).slice(0, MOST_LIVES).sort((a, b) => a.days[0].localeCompare(b.days[0]));
  const height = 50 + 20 * lives.length;
  byId("lives").style.height = `${height}px`;
  const chart = await plot("lives", lives.map((t, row) => ({
    x: t.days, y: [row, row], mode: "lines+markers", name: label(t.name, 40), hoverinfo: "x+name",
    line: { width: 3, color: colour(t.retired ? "muted" : "accent") },
    marker: { size: [10, t.retired ? 9 : 0], symbol: ["triangle-right", "x"], opacity: 1, line: { width: 0 } },
  })), {
    height, xaxis: { side: "top", showgrid: true },
    yaxis: { showgrid: false, range: [lives.length, -1], tickvals: lives.map((_, row) => row), ticktext: lives.map((t) => label(t.name, narrow() ? 8 : 18)) },
  });
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", (event) => chooseTopic(lives[event.points[0].curveNumber], true));
}

function showAll() {
  chooseTopic(topic);
  chooseUser(user);
  showTime();
}

byId("summary").textContent = [
  `${number(facts.posts)} posts`, facts.userCount && `${number(facts.userCount)} users`, `${facts.live} live topics`,
  facts.retired && `${number(facts.retired)} retired`, facts.first && `${facts.first} to ${facts.today}`,
].filter(Boolean).join(" · ");
byId("trend-title").textContent = `Posts each ${facts.unit}`;
fill("rising", facts.rising.map((surge) => {
  const home = facts.topics.find((t) => t.id === surge.topic_id);
  const properties = { className: `chip ${surge.kind}`, title: `${surge.kind}: ${surge.posts} posts, ${surge.expected} expected`, onclick: () => home && chooseTopic(home, true) };
  return make("button", properties, surge.name, make("small", {}, surge.expected < 0.5 ? `new, ${number(surge.posts)}` : `×${Math.round(surge.posts / surge.expected)}`));
}), "Nothing is surging.");
byId("search").addEventListener("input", () => {
  const [topics, users] = [matchingTopics(), matchingUsers()];
  chooseTopic(topics[0] ?? topic);
  chooseUser(users[0] ?? user);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showAll);
showAll();
