// The table of topics. It searches and sorts them all, but puts only the first rows on the page.

const FIRST_ROWS = 15;
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const branchOf = (topic) => lineage(topic).slice(1, -1).map((above) => above.name).join(" › ");
// Made on the first search, so that a page of many topics opens sooner.
const wordsOf = (topic) => (topic.words ??= folded(`${topic.name} ${topic.id} ${topic.branch}`));

// A column has a `label`, the `key` of its value, a `format`, and perhaps a `meter` from 0 to 1.
function drawTable(topics, figures) {
  const isFlat = topics.every((topic) => topic.parent < 0);
  const place = isFlat ? [] : [{ label: "Branch", key: "branch", isText: true }, { label: "Level", key: "level" }];
  const columns = [{ label: "Topic", key: "name", isText: true }, ...place, ...figures];
  for (const topic of topics) topic.branch = branchOf(topic);
  const table = document.getElementById("topics");
  const search = document.getElementById("search");
  const more = document.getElementById("more");
  const shown = document.getElementById("shown");
  let sorted = topics;
  let order = {};
  let limit = FIRST_ROWS;

  function refresh() {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    const found = sorted.filter((topic) => words.every((word) => wordsOf(topic).includes(word)));
    table.tBodies[0].replaceChildren(...found.slice(0, limit).map((topic) => row(topic, columns)));
    shown.textContent = `Showing ${number(Math.min(limit, found.length))} of ${number(found.length)}`;
    more.hidden = found.length <= limit;
  }

  function sortBy(column) {
    order = { column, rising: order.column === column ? !order.rising : Boolean(column.isText) };
    sorted = [...topics].sort(comparison(order));
    columns.forEach((other) => other.heading.removeAttribute("aria-sort"));
    column.heading.setAttribute("aria-sort", order.rising ? "ascending" : "descending");
    refresh();
  }

  for (const column of columns) {
    column.heading = element("th", "", { className: column.isText ? "text" : "" });
    column.heading.append(element("button", column.label, { onclick: () => sortBy(column) }));
    table.tHead.rows[0].append(column.heading);
  }
  search.oninput = () => {
    limit = FIRST_ROWS;
    refresh();
  };
  more.onclick = () => {
    limit *= 4;
    refresh();
  };
  sortBy(columns.find((column) => column.key === "papers"));
}

// Topics with no value stand last in either direction.
function comparison({ column: { key, isText }, rising }) {
  const compare = isText ? new Intl.Collator(undefined, { numeric: true }).compare : (a, b) => a - b;
  return (a, b) => (a[key] === null) - (b[key] === null) || (rising ? 1 : -1) * compare(a[key], b[key]);
}

function row(topic, columns) {
  const line = element("tr");
  for (const { key, isText, format = String, meter } of columns) {
    const cell = element("td", topic[key] === null ? "–" : format(topic[key]), { className: isText ? "text" : "" });
    if (key === "name" && topic.id !== topic.name) cell.append(" ", element("small", topic.id));
    if (meter) {
      const track = cell.appendChild(element("span", "", { className: "meter" }));
      track.appendChild(element("i")).style.width = percent(meter(topic));
    }
    line.append(cell);
  }
  return line;
}
