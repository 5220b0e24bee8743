// The scene and its tracks on a canvas. Positions come in the input's own coordinates.

const ODDNESS = [[61, 220, 132], [255, 200, 61], [255, 77, 94]];
const CHANCE = [[138, 79, 216], [79, 140, 240], [125, 240, 255]];
const MARGIN = 30;
const LEAST_CHANCE = 0.05;

function blend(stops, share) {
  const at = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const low = Math.min(Math.floor(at), stops.length - 2);
  return `rgb(${stops[low].map((v, i) => Math.round(v + (stops[low + 1][i] - v) * (at - low)))})`;
}

function nearest(line, [x, y]) {
  const distances = line.map(([u, v]) => Math.hypot(u - x, v - y));
  const distance = Math.min(...distances);
  return { index: distances.indexOf(distance), distance };
}

export class Picture {
  constructor(canvas, scene, background) {
    Object.assign(this, { canvas, scene, background, pen: canvas.getContext("2d") });
    const points = background
      ? [[0, 0], [background.width, background.height]]
      : scene.lanes.flatMap((lane) => lane.outline);
    const extreme = (pick, axis) => points.reduce((best, p) => pick(best, p[axis]), points[0][axis]);
    this.bounds = [extreme(Math.min, 0), extreme(Math.min, 1), extreme(Math.max, 0), extreme(Math.max, 1)];
  }

  // A track is {path: [[x, y], ...], oddness: 0 to 1, futures, label}.
  draw(tracks, marks = []) {
    this.fit();
    const pen = this.pen;
    pen.clearRect(0, 0, this.width, this.height);
    pen.drawImage(this.ground, 0, 0, this.width, this.height);
    pen.lineCap = pen.lineJoin = "round";
    for (const track of tracks) {
      const futures = (track.futures ?? []).filter((future) => future.probability >= LEAST_CHANCE);
      for (const future of futures.reverse()) this.arrow(track.path.at(-1), future);
    }
    for (const track of tracks.toSorted((a, b) => a.oddness - b.oddness)) this.track(track);
    for (const mark of marks) {
      pen.beginPath();
      pen.arc(...this.place(mark), 18, 0, 2 * Math.PI);
      this.stroke(blend(ODDNESS, 1), 2);
    }
  }

  place([x, y]) {
    const [left, low, right, high] = this.bounds;
    return [
      this.width / 2 + (x - (left + right) / 2) * this.scale * this.scene.x_stretch,
      this.height / 2 + (y - (low + high) / 2) * this.scale * (this.scene.y_up ? -1 : 1),
    ];
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (width === this.width && height === this.height) return;
    const [left, low, right, high] = this.bounds;
    const margin = this.background ? 0 : 2 * MARGIN;
    const scale = Math.min((width - margin) / ((right - left) * this.scene.x_stretch), (height - margin) / (high - low));
    Object.assign(this, { width, height, scale, ground: document.createElement("canvas") });
    for (const canvas of [this.canvas, this.ground]) {
      canvas.width = Math.max(1, width * devicePixelRatio);
      canvas.height = Math.max(1, height * devicePixelRatio);
      canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    }
    this.lanes = this.scene.lanes.map((lane) => ({ route: lane.route, line: lane.centre.map((xy) => this.place(xy)) }));
    this.drawGround(this.ground.getContext("2d"));
  }

  drawGround(pen) {
    if (this.background) {
      pen.globalAlpha = 0.7;
      pen.drawImage(this.background, ...this.place([0, 0]), this.background.width * this.scale, this.background.height * this.scale);
      pen.globalAlpha = 1;
    } else {
      pen.fillStyle = "#262e3c";
      for (const lane of this.scene.lanes) {
        this.trace(lane.outline.map((xy) => this.place(xy)), pen);
        pen.fill();
      }
    }
    pen.strokeStyle = this.background ? "#ffffff40" : "#3a4558";
    for (const { line } of this.lanes) {
      this.trace(line, pen);
      pen.stroke();
    }
    for (const leg of this.scene.legs) {
      const [x, y] = this.place(leg.xy);
      const [dx, dy] = [x - this.width / 2, y - this.height / 2];
      const out = (this.background ? 0 : 18) / Math.max(Math.hypot(dx, dy), 1);
      this.write(leg.name, x + dx * out, y + dy * out, "#97a3b6", pen);
    }
  }

  track({ path, oddness, label }) {
    const pen = this.pen;
    const colour = blend(ODDNESS, oddness);
    const line = path.map((xy) => this.place(xy));
    pen.globalAlpha = 0.55;
    this.trace(line);
    this.stroke(colour, 3);
    pen.globalAlpha = 1;
    const [x, y] = line.at(-1);
    pen.beginPath();
    pen.arc(x, y, oddness >= 1 ? 8 : 6, 0, 2 * Math.PI);
    pen.fillStyle = colour;
    pen.fill();
    this.stroke("#12161e", 1.5);
    if (label) this.write(label, x, y - 26, "#e8ecf3");
  }

  // Along the future's own lane, so that a turn is drawn as a turn.
  arrow(from, future) {
    const [start, end] = [this.place(from), this.place([future.x, future.y])];
    if (Math.hypot(end[0] - start[0], end[1] - start[1]) < 16) return;
    const ways = this.lanes.filter((lane) => lane.route === future.route).map(({ line }) => {
      const [first, last] = [nearest(line, start), nearest(line, end)];
      return { miss: first.distance + last.distance, points: line.slice(first.index, last.index + 1) };
    });
    const way = ways.sort((a, b) => a.miss - b.miss)[0]?.points ?? [];
    const line = way.length < 3 ? [start, end] : way.map((point, i) => {
      const share = i / (way.length - 1);
      return point.map((v, axis) => v + (start[axis] - way[0][axis]) * (1 - share) + (end[axis] - way.at(-1)[axis]) * share);
    });
    const before = line.at(-Math.min(3, line.length));
    const heading = Math.atan2(end[1] - before[1], end[0] - before[0]);
    const barb = (turn) => [end[0] - 10 * Math.cos(heading + turn), end[1] - 10 * Math.sin(heading + turn)];
    for (const part of [line, [barb(0.5), end, barb(-0.5)]]) {
      this.trace(part);
      this.stroke(blend(CHANCE, future.probability), 1.2 + 1.6 * future.probability);
    }
  }

  trace(line, pen = this.pen) {
    pen.beginPath();
    for (const point of line) pen.lineTo(...point);
  }

  stroke(colour, width) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width });
    this.pen.stroke();
  }

  write(text, x, y, colour, pen = this.pen) {
    Object.assign(pen, { font: "600 13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    const half = pen.measureText(text).width / 2 + 4;
    const place = [Math.min(Math.max(x, half), this.width - half), Math.min(Math.max(y, 10), this.height - 10)];
    Object.assign(pen, { strokeStyle: "#12161e", lineWidth: 4, lineJoin: "round", fillStyle: colour });
    pen.strokeText(text, ...place);
    pen.fillText(text, ...place);
  }
}
