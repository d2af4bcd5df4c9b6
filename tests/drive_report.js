// Opens a report in jsdom, searches for a word, and prints what the page then shows.
const { JSDOM, VirtualConsole } = require("jsdom");
const [path, word] = process.argv.slice(2);

const { window } = new JSDOM(require("fs").readFileSync(path, "utf8"), {
  runScripts: "outside-only",
  virtualConsole: new VirtualConsole().on("jsdomError", (error) => { throw error; }),
});
const { document } = window;

// jsdom cannot draw, so the charts are only noted.
const charts = new Set();
window.Plotly = { react: async (id) => charts.add(id) && { removeAllListeners() {}, on() {} } };
window.matchMedia = () => ({ addEventListener() {} });
window.eval([...document.scripts].at(-1).textContent);

const listed = () => [...document.querySelectorAll("#topic-list b")].map((name) => name.textContent);
const all = listed();
const search = document.getElementById("search");
search.value = word;
search.dispatchEvent(new window.Event("input"));
const chosen = document.getElementById("topic-name").textContent;
setTimeout(() => console.log(JSON.stringify({ all, found: listed(), chosen, charts: [...charts] })));
