"use strict";
// The side panel. Whatever comes from the data is added as text, never as markup.
const { cards, sheets, lines } = JSON.parse(document.getElementById("data").textContent);
const panel = document.getElementById("panel");
const search = document.querySelector("input");
const MOST_ROWS = 12;
const readers = cards.map(() => new Set());
cards.forEach((card, number) => {
  card.number = number;
  for (const [, , source] of card.reads) readers[source]?.add(number);
});
let chosen = null;

function make(tag, style, ...children) {
  const element = document.createElement(tag);
  element.className = style;
  element.append(...children);
  return element;
}

function link(kind, number, style, ...children) {
  const button = make("button", style, ...children);
  button.dataset[kind] = number;
  return button;
}

// A long list is made a part at a time.
function list(title, items, show) {
  if (!items.length) return "";
  const whole = make("div", "", make("h3", "", title));
  const more = make("button", "");
  let count = 0;
  more.onclick = () => {
    const end = count ? count + 200 : MOST_ROWS;
    whole.append(...items.slice(count, end).map(show), more);
    count = end;
    more.textContent = `${items.length - count} more`;
    if (count >= items.length) more.remove();
  };
  more.onclick();
  return whole;
}

const pair = (style, left, right) => make("span", `pair ${style}`, left, right);
const placeOf = (card) => `${sheets[card.sheet]}, ${card.title}`;
const byTime = (some) => [...some].sort((a, b) => b.ns - a.ns);

function ranking(title, some) {
  return list(title, some, (card) => {
    const meter = make("span", "meter");
    meter.style.width = `${(100 * card.ns) / some[0].ns}%`;
    return link("card", card.number, `row ${card.kind}`,
      pair("", make("code", "", card.ops || card.title), make("span", "", card.time)),
      make("span", "faint", [placeOf(card), card.hint].filter(Boolean).join(" \u00b7 ")),
      card.ns ? meter : "");
  });
}

function refusal([other, subject, reason], card) {
  const rest = other === card.number ? [", in loops of its own"] : [" and ", link("card", other, "", cards[other].title)];
  return make("div", "entry", link("card", card.number, "", placeOf(card)), ...rest,
    make("p", "code", subject), make("p", "faint", `as ${reason}`));
}

function source([ops, stack]) {
  return make("div", "entry", make("code", "", make("b", "", ops)), ...stack.flatMap((number) => {
    const [path, line, text] = lines[number];
    const place = make("p", "faint", `${path.split(/[\\/]/).slice(-2).join("/")}, line ${line}`);
    place.title = path;
    return text ? [place, make("pre", "", text)] : [place];
  }));
}

function mark(style, elements) {
  for (const element of document.querySelectorAll(`main .${style}`)) element.classList.remove(style);
  for (const element of elements) element.classList.add(style);
}

const drawn = (number) => document.getElementById(`card${number}`);

function textOf(card) {
  const source = card.lines.flatMap(([, stack]) => stack.map((n) => lines[n].join(" ")));
  const parts = [card.title, card.ops, ...card.reads.map((read) => read[1]), ...card.writes, ...source];
  return (card.text ??= parts.join("\n").toLowerCase());
}

function showLists() {
  chosen = null;
  const wanted = search.value.trim().toLowerCase();
  const found = wanted ? cards.filter((card) => (card.text ?? textOf(card)).includes(wanted)) : [];
  mark("chosen", []);
  mark("related", []);
  mark("found", found.map((card) => drawn(card.number)));
  if (wanted) {
    panel.replaceChildren(ranking(`${found.length} found`, byTime(found)) || make("h3", "", "0 found"));
  } else {
    const timed = cards.filter((card) => card.ns !== null && card.kind !== "region");
    const refused = cards.flatMap((card) => card.refusals.filter(([other]) => other >= card.number)
      .map((item) => [item, card]));
    panel.replaceChildren(
      make("p", "faint", "Choose a step for its source lines and tensors. A dotted arrow comes " +
        "from far above, and \u2260 marks a refused fusion."),
      ranking("Slowest", byTime(timed)),
      ranking("On the host", byTime(cards.filter((card) => card.kind === "host"))),
      list("Not fused", refused, (both) => refusal(...both)));
  }
  panel.scrollTop = 0;
}

function choose(number, scrolls) {
  const card = cards[(chosen = number)];
  const own = `main [data-card="${number}"], [data-from="${number}"], [data-to="${number}"]`;
  const sources = card.reads.map((read) => read[2]).filter((other) => other !== null);
  mark("chosen", document.querySelectorAll(own));
  mark("related", [...sources, ...readers[number]].map(drawn));
  const back = make("button", "", "\u2039 All steps");
  back.onclick = showLists;
  const step = (other, text) => (cards[other] ? link("card", other, "", text) : "");
  panel.replaceChildren(
    make("div", "steps", back, step(number - 1, "Previous"), step(number + 1, "Next")),
    make("h2", card.kind, card.title, make("span", "facts", sheets[card.sheet])),
    make("p", "code", make("b", "", card.ops)),
    ...card.facts.map(([name, value]) => pair("fact", make("span", "", name), make("span", "", value))),
    list("Bodies", card.regions, (sheet) => make("p", "", link("sheet", sheet, "", sheets[sheet]))),
    list("Source", card.lines, source),
    list("Not fused", card.refusals, (item) => refusal(item, card)),
    list("Reads", card.reads, ([type, name, other]) =>
      pair("", other === null ? make("span", "", name) : link("card", other, "", name), make("code", "", type))),
    list("Gives", card.writes, (type) => make("p", "code", type)),
    ranking("Read by", byTime([...readers[number]].map((other) => cards[other]))));
  panel.scrollTop = 0;
  if (scrolls) reveal(drawn(number), true);
}

// Unlike scrollIntoView, this leaves a notebook around the page where it is.
function reveal(element, centres) {
  const main = document.querySelector("main");
  // Until a band has been in view, what is in it has no place.
  element.closest(".band")?.style.setProperty("content-visibility", "visible");
  const [box, view] = [element.getBoundingClientRect(), main.getBoundingClientRect()];
  main.scrollTop += box.top - view.top - (centres ? (view.height - box.height) / 2 : 0);
  element.closest(".scroll")?.scrollBy(box.left - view.left - (view.width - box.width) / 2, 0);
}

document.addEventListener("click", ({ target }) => {
  const element = target.closest("[data-card], [data-sheet]");
  if (element?.dataset.card) choose(+element.dataset.card, !element.matches(".card"));
  else if (element) reveal(document.getElementById(`sheet${element.dataset.sheet}`), false);
});
document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.target === search) return;
  if (event.key === "Escape") showLists();
  else if (event.key === "Enter" && event.target.matches(".card")) choose(+event.target.dataset.card, false);
  else if (move && chosen !== null && cards[chosen + move]) {
    event.preventDefault();
    choose(chosen + move, true);
  }
});
document.addEventListener("mouseover", ({ target }) => {
  if (!target.matches(".strip rect") || target.firstChild) return;
  const card = cards[target.dataset.card];
  const tip = document.createElementNS(target.namespaceURI, "title");
  tip.textContent = `${card.title}: ${card.ops}, ${card.time}`;
  target.append(tip);
});
search.addEventListener("input", showLists);
showLists();
