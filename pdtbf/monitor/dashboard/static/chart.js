// The chart of speed over time.

const MARGIN = { left: 46, right: 6, top: 8, bottom: 20 };

export function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

export function drawChart(svg, points) {
  const { width, height } = svg.getBoundingClientRect();
  const top = roundUp(Math.max(1, ...points.map(([, speed]) => speed)));
  const end = Math.max(10, points.at(-1)?.[0] ?? 0);
  const x = (at) => MARGIN.left + (at / end) * (width - MARGIN.left - MARGIN.right);
  const y = (speed) => height - MARGIN.bottom - (speed / top) * (height - MARGIN.top - MARGIN.bottom);
  const parts = [];
  for (const speed of [0, top / 2, top]) {
    parts.push(
      shape("line", { x1: x(0), x2: x(end), y1: y(speed), y2: y(speed) }),
      shape("text", { x: x(0) - 6, y: y(speed) + 4, "text-anchor": "end" }, speed.toLocaleString("en")),
    );
  }
  for (const [at, anchor] of [[0, "start"], [end / 2, "middle"], [end, "end"]]) {
    parts.push(shape("text", { x: x(at), y: height - 4, "text-anchor": anchor }, clock(at)));
  }
  if (points.length) {
    const line = [[0, points[0][1]], ...points].map(([at, speed]) => `${x(at)},${y(speed)}`).join(" ");
    parts.push(
      shape("polygon", { points: `${x(0)},${y(0)} ${line} ${x(points.at(-1)[0])},${y(0)}` }),
      shape("polyline", { points: line }),
    );
  }
  svg.replaceChildren(...parts);
}
