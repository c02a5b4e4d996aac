import { ArrowRight } from "lucide-react";
import { Link } from "wouter";
import { Art } from "./Art";
import type { HeroContent, Placed } from "./types";

export function Hero({ title, text, action, to, span, look }: HeroContent & Placed & { to: string }) {
  return (
    <section className={`block hero ${look} span-${span}`}>
      <div>
        <h2>{title}</h2>
        <p>{text}</p>
        <Link className="action" href={to}>
          {action} <ArrowRight aria-hidden />
        </Link>
      </div>
      <Art about="" seed={1} />
    </section>
  );
}
