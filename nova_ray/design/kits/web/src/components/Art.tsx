import { useContext, type ReactNode } from "react";
import { Brand } from "./brand";
import { Icon } from "./Icon";

const times = (count: number, draw: (at: number) => ReactNode) =>
  Array.from({ length: count }, (_, at) => <g key={at}>{draw(at)}</g>);
const PAINTS = ["vivid", "second", "accent", "surface", "deep"];

/** Each style has a motif, on a canvas of 400 by 300. `random` gives the same number for the same argument. */
const MOTIFS: Record<string, (random: (at: number) => number, paint: (at: number) => string) => ReactNode> = {
  calm: (random, paint) =>
    times(4, (at) => (
      <circle
        cx={40 + at * 110}
        cy={40 + random(at) * 220}
        r={90 + random(at + 9) * 70}
        fill={paint(at % 2)}
        opacity={0.5}
      />
    )),
  playful: (random, paint) =>
    times(24, (at) => {
      const place = `translate(${(at % 6) * 70 + random(at) * 50} ${Math.floor(at / 6) * 76 + random(at + 30) * 56}) rotate(${random(at + 60) * 180})`;
      return at % 3 ? (
        <rect transform={place} width={at % 2 ? 34 : 18} height={at % 2 ? 11 : 18} rx={9} fill={paint(at)} />
      ) : (
        <path
          transform={place}
          d="M0 0q8-14 16 0t16 0"
          fill="none"
          stroke={paint(at)}
          strokeWidth={7}
          strokeLinecap="round"
        />
      );
    }),
  editorial: (random, paint) =>
    times(12, (at) => {
      const place = `translate(${(at % 4) * 100 + 50} ${Math.floor(at / 4) * 100 + 50}) rotate(${Math.floor(random(at) * 4) * 90})`;
      return (
        <path
          transform={place}
          d={at % 3 ? "M-50 50A100 100 0 0 1 50-50V50z" : "M-50 50a50 50 0 0 1 100 0z"}
          fill={paint(at)}
        />
      );
    }),
  technical: (random) =>
    times(7, (at) => (
      <>
        <circle
          cx={200}
          cy={150}
          r={56 + at * 30}
          fill="none"
          stroke="var(--colour-accent)"
          opacity={0.5 - at * 0.06}
          strokeDasharray={at % 2 ? "2 6" : undefined}
        />
        <circle
          cx={200}
          cy={94 - at * 30}
          r={3.5}
          fill="var(--colour-accent)"
          transform={`rotate(${random(at) * 360} 200 150)`}
        />
      </>
    )),
  elegant: (random) => (
    <>
      <circle cx={70 + random(40) * 260} cy={134} r={20} fill="#d9bd85" />
      {times(4, (at) => {
        const ridge = Array.from(
          { length: 7 },
          (_, x) =>
            `${x * 70 - 10 - (at % 2) * 10},${118 + at * 40 + (x % 2 === at % 2 ? 38 : -14) * (0.4 + random(at * 7 + x))}`,
        );
        return (
          <polygon
            points={`-20,300 ${ridge.join(" ")} 420,300`}
            fill="var(--colour-accent)"
            opacity={0.22 + at * 0.22}
          />
        );
      })}
    </>
  ),
  bold: (random, paint) =>
    times(7, (at) => <path d={`M${at * 90 - 180} 300l180-300h${30 + random(at) * 60}l-180 300z`} fill={paint(at)} />),
};

export function Art({ about, seed }: { about: string; seed: number }) {
  const { style, name } = useContext(Brand);
  const random = (at: number) => Math.abs(Math.sin(seed * 91.7 + at * 12.9898 + name.length) * 43758.5453) % 1;
  return (
    <div className="art" aria-hidden>
      <svg viewBox="0 0 400 300" preserveAspectRatio="xMidYMid slice">
        {MOTIFS[style](random, (at) => `var(--colour-${PAINTS[(at + seed) % (style === "calm" ? 2 : PAINTS.length)]})`)}
      </svg>
      <span>
        <Icon about={about} />
      </span>
    </div>
  );
}
