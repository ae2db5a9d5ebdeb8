import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";

/** A link in a row that may scroll sideways, where the current one is kept in view. */
export function Tab({
  href,
  current,
  className,
  children,
}: {
  href: string;
  current: boolean;
  className?: string;
  children: ReactNode;
}) {
  const link = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    if (current) link.current?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [current]);
  return (
    <Link ref={link} href={href} className={className} aria-current={current ? "page" : undefined}>
      {children}
    </Link>
  );
}
