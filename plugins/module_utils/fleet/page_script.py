"""The page's script. Text from hosts reaches the page only through `append`, which never parses it."""

SCRIPT = r"""
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const SIGNS = { fail: "\u2715", warn: "!", unknown: "?", waived: "w", pass: "\u2713", skip: "\u00b7" };
const PICTURES_AT_FIRST = 12;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child !== ""));
  return element;
}
const tag = (kind) => make("b", "tag " + kind, kind.replace("_", " "));
const statusOf = (host, column) => data.statuses[host.row[column]];
const problemsOf = (host) => host.problems.map((place) => data.problems[place]);
const needsAttention = (host) => host.problems.length + host.differences.length > 0;

function picture([kind, name, address, link, note, subjects, below], problems) {
  const own = problems.filter((problem) => problem[5].some((subject) => subjects.includes(subject.split(" ")[0])));
  const part = make("div", "part", name, make("small", "", [address, note].filter(Boolean).join(", ")));
  const line = make("div", "link", link || "\u00a0");
  for (const [status, check, , message] of own.reverse()) {
    for (const element of check.includes("pcie") ? [line, part] : [part]) {
      element.className = element.classList[0] + " marked " + status;
      element.title = check + ": " + message;
    }
  }
  const children = make("div", "below", ...below.map((child) => picture(child, problems)));
  return make("div", kind, kind === "node" ? "" : line, part, children);
}

function details(host) {
  const problems = problemsOf(host);
  return make(
    "article", "",
    make("h3", "", host.name + " ", tag(host.verdict)),
    make("p", "about", host.about),
    ...problems.map(([status, check, parts, message, remedy]) =>
      make("p", "", tag(status), ` ${check}: ${parts}${parts && ": "}${message}. `, make("i", "", remedy))),
    ...host.differences.map((text) => make("p", "", tag("differs"), " " + text)),
    make("p", "about", host.speeds.map(([name, value, unit]) => `${name}: ${value} ${unit}`).join("; ")),
    ...data.pictures[host.picture].map((node) => picture(node, problems)),
  );
}

function drawDetails(hosts) {
  const chosen = data.hosts.find((host, place) => location.hash === "#host-" + place);
  const others = hosts.filter((host) => host !== chosen);
  others.sort((one, other) => (one.verdict === "ready") - (other.verdict === "ready"));
  const shown = [...(chosen ? [chosen] : []), ...others.slice(0, PICTURES_AT_FIRST)];
  const more = others.length > PICTURES_AT_FIRST ? make("p", "about", "For another host, click its name in the grid.") : "";
  byId("details").replaceChildren(make("h2", "", "Each host"), ...shown.map(details), more);
}

function draw() {
  const show = byId("show").value;
  const matches = (text, id) => text.toLowerCase().includes(byId(id).value.trim().toLowerCase());
  const counts = (status) => show === "all" || (show === "fail" ? status === "fail" : !["pass", "skip"].includes(status));
  let columns = [...data.checks.keys()].filter((column) => matches(data.checks[column][0], "check"));
  const differs = (host) => show === "trouble" && !byId("check").value && host.differences.length > 0;
  const hosts = data.hosts.filter((host) =>
    matches(host.name, "host") && (differs(host) || columns.some((column) => counts(statusOf(host, column)))));
  columns = columns.filter((column) => hosts.some((host) => counts(statusOf(host, column))));

  const headings = columns.map((column) =>
    Object.assign(make("th", "", make("span", "", data.checks[column][0])), { title: data.checks[column][1] }));
  const rows = hosts.map((host) => make(
    "tr", "",
    make("th", "", Object.assign(make("a", "", host.name), { href: "#host-" + data.hosts.indexOf(host) })),
    make("th", "", tag(host.verdict), " ", host.differences.length ? tag("differs") : ""),
    ...columns.map((column) => make("td", statusOf(host, column), SIGNS[statusOf(host, column)])),
  ));
  const head = make("thead", "", make("tr", "", make("th"), make("th"), ...headings));
  byId("grid").replaceChildren(make("table", "", head, make("tbody", "", ...rows)));
  byId("count").textContent = `${hosts.length} of ${data.hosts.length} hosts, ${columns.length} of ${data.checks.length} checks`;
  drawDetails(hosts);
}

// A small fleet, or a sound one, is shown whole. The address can preset the filters: ?show=fail&check=pcie
if (data.hosts.length <= PICTURES_AT_FIRST || !data.hosts.some(needsAttention)) byId("show").value = "all";
for (const [id, value] of new URLSearchParams(location.search)) {
  if (["host", "check", "show"].includes(id)) byId(id).value = value;
}
byId("filters").addEventListener("input", draw);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => { draw(); byId("details").scrollIntoView(); });
draw();
"""
