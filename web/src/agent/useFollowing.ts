import { useEffect, useRef, useState } from "react";

const NEAR_PIXELS = 60;

/** Keeps the end in view as it grows, until the reader scrolls up or opens something. */
export function useFollowing() {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const top = useRef(0);
  const fromEnd = useRef<number>(undefined);
  const stuck = useRef(true);
  const [following, setFollowing] = useState(true);
  useEffect(() => {
    const [box, inner] = [scroller.current, content.current];
    if (!box || !inner) return;
    const observer = new ResizeObserver(() => {
      if (stuck.current) box.scrollTop = box.scrollHeight;
      else if (fromEnd.current) box.scrollTop = box.scrollHeight - fromEnd.current;
      fromEnd.current = undefined;
      setFollowing(isAtEnd(box));
    });
    observer.observe(box);
    observer.observe(inner);
    return () => observer.disconnect();
  }, []);
  function onScroll() {
    const box = scroller.current;
    if (!box) return;
    if (isAtEnd(box)) stuck.current = true;
    else if (box.scrollTop < top.current) stuck.current = false;
    top.current = box.scrollTop;
    setFollowing(stuck.current);
  }
  function toEnd() {
    stuck.current = true;
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }
  function letGo() {
    stuck.current = false;
  }
  /** For the next growth, which is above what the reader is looking at. */
  function keepPlace() {
    if (scroller.current) fromEnd.current = scroller.current.scrollHeight - scroller.current.scrollTop;
  }
  return { scroller, content, following, onScroll, toEnd, letGo, keepPlace };
}

const isAtEnd = (box: HTMLElement) => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PIXELS;
