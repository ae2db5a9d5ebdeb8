import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";

type Props = { href: string; current: boolean; className?: string; children: ReactNode };

/** A link in a row that may scroll sideways, where the current one is kept in view. */
export function Tab({ href, current, className, children }: Props) {
  const link = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    const [tab, row] = [link.current, link.current?.parentElement];
    if (!current || !tab || !row) return;
    const observer = new ResizeObserver(() => {
      row.scrollLeft = tab.offsetLeft - row.offsetLeft - (row.clientWidth - tab.clientWidth) / 2;
    });
    observer.observe(row);
    return () => observer.disconnect();
  }, [current]);
  return (
    <Link ref={link} href={href} className={className} aria-current={current ? "page" : undefined}>
      {children}
    </Link>
  );
}
