// An index's topics over time: a line for each of the largest topics directly below the one that is chosen.

const LINE_COLOURS = ["#17697a", "#b5502c", "#54629e", "#5e8042", "#c9971f", "#a04a8c", "#4aa3d8", "#5a5048"];

function drawYears(over, topics) {
  const branch = document.getElementById("years-branch");
  const measure = document.getElementById("years-measure");
  const below = new Map();
  for (const series of over.topics) {
    const { parent } = topics[series.row];
    below.set(parent, [...(below.get(parent) ?? []), series]);
  }
  (function addOptions(row, depth) {
    const name = row < 0 ? "All topics" : shortened(topics[row].name, 60);
    branch.append(element("option", "\u00a0\u00a0".repeat(depth) + name, { value: row }));
    for (const child of below.get(row) ?? []) if (below.has(child.row)) addOptions(child.row, depth + 1);
  })(-1, 0);

  function show() {
    const isShare = measure.value === "share";
    const shown = (below.get(Number(branch.value)) ?? []).slice(0, LINE_COLOURS.length);
    const traces = shown.map(({ row, papers }, place) => {
      const name = plain(shortened(topics[row].name, 44));
      const shares = papers.map((count, year) => count / over.papers[year]);
      const hover = (count, year) =>
        `<b>${name}</b><br>${over.years[year]}: ${number(count)} of ${number(over.papers[year])} papers, ${percent(shares[year])}`;
      return {
        type: "scatter",
        mode: "lines+markers",
        name,
        x: over.years,
        y: isShare ? shares : papers,
        hovertext: papers.map(hover),
        hoverinfo: "text",
        line: { color: LINE_COLOURS[place], width: 2 },
        marker: { size: 5 },
      };
    });
    const span = over.years.at(-1) - over.years[0];
    const ticks = isShare ? { tickformat: ".1~%" } : {};
    return draw("years", traces, {
      showlegend: true,
      legend: { orientation: "h", y: -0.12, yanchor: "top", font: { color: INK } },
      xaxis: axis("", { tickformat: "d", showgrid: false, ...(span < 12 && { dtick: 1 }) }),
      yaxis: axis(isShare ? "Share of the year's papers" : "Papers", { rangemode: "tozero", ...ticks }),
    });
  }
  branch.onchange = measure.onchange = show;
  return show();
}
