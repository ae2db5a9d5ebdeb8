import { type PointerEvent, type ReactNode, useState } from "react";

export type Point = { x: number; y: number };

type Props = {
  title: string;
  points: Point[];
  formatX: (x: number) => string;
  formatY: (y: number) => string;
  bars?: boolean;
  /** Places on the x axis that get a dashed line. */
  marks?: number[];
};

/** The next round number whose half is round too. */
function ceiling(most: number) {
  if (most <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((factor) => unit * factor >= most) ?? 10);
}

/** The drawing stretches to its box; the labels are HTML, so that they do not. */
export function Chart({ title, points, formatX, formatY, bars, marks = [] }: Props) {
  const [pointed, setPointed] = useState<Point>();
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return null;
  const most = points.reduce((high, point) => Math.max(high, point.y), 0);
  const top = ceiling(most);
  const margin = bars || first === last ? 0.5 : 0;
  const span = last.x - first.x + 2 * margin;
  const x = (value: number) => ((value - first.x + margin) / span) * 100;
  const y = (value: number) => 100 - (value / top) * 100;
  const line = points.map((point) => `${x(point.x)},${y(point.y)}`).join(" ");

  function point(event: PointerEvent<SVGSVGElement>) {
    const box = event.currentTarget.getBoundingClientRect();
    const distance = (to: Point) => Math.abs(x(to.x) - ((event.clientX - box.left) / box.width) * 100);
    setPointed(points.reduce((best, each) => (distance(each) < distance(best) ? each : best)));
  }

  const shown = pointed ?? last;
  return (
    <figure className="card padded chart">
      <figcaption className="row">
        <h2 className="grow">{title}</h2>
        <span className="muted">{formatX(shown.x)}</span>
        <strong>{formatY(shown.y)}</strong>
      </figcaption>
      <div className="chart-y" aria-hidden>
        <span>{formatY(top)}</span>
        <span>{formatY(top / 2)}</span>
        <span>{formatY(0)}</span>
      </div>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={`${title}, from ${formatX(first.x)} to ${formatX(last.x)}. The highest is ${formatY(most)}.`}
        onPointerMove={point}
        onPointerLeave={() => setPointed(undefined)}
      >
        <path className="chart-grid" d="M0 0H100M0 50H100M0 100H100" />
        {bars || first === last ? (
          points.map((each) => (
            <rect
              key={each.x}
              className="chart-bar"
              x={x(each.x - 0.35)}
              width={70 / span}
              y={y(each.y)}
              height={100 - y(each.y)}
            />
          ))
        ) : (
          <>
            <polygon className="chart-area" points={`0,100 ${line} 100,100`} />
            <polyline className="chart-line" points={line} />
          </>
        )}
        <path className="chart-mark" d={marks.map((mark) => `M${x(Math.min(mark, last.x))} 0V100`).join("")} />
        {pointed && <path className="chart-cursor" d={`M${x(pointed.x)} 0V100`} />}
      </svg>
      <div className="chart-x" aria-hidden>
        <span>{formatX(first.x)}</span>
        {marks.length > 0 && <span className="chart-key">marks a summary</span>}
        <span>{formatX(last.x)}</span>
      </div>
    </figure>
  );
}

export function Figure({
  name,
  value,
  note,
  children,
}: {
  name: string;
  value: string;
  note?: string;
  children?: ReactNode;
}) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        <strong>{value}</strong>
        {note && <small>{note}</small>}
        {children}
      </dd>
    </div>
  );
}
