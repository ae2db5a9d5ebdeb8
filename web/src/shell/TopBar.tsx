import { CheckIcon, PauseIcon } from "@primer/octicons-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api } from "../api/client";
import { useInstallation } from "../api/queries";
import icon from "../icon.svg";
import { sentence } from "../lib/format";
import { MOD, useShortcuts } from "../lib/keyboard";
import { useMe } from "../lib/page";
import { keepOnlyDraftsOf } from "../lib/stored";
import { Dialog, FormDialog } from "../ui/Dialog";
import { ActionButton } from "../ui/Fields";
import { Item, ItemIndicator, Label, Menu, RadioGroup, RadioItem, Separator } from "../ui/Menu";

const PAGES = {
  "/": "Agents",
  "/projects": "Projects",
  "/reviews": "Reviews",
  "/triage": "Triage",
  "/sweeps": "Sweeps",
  "/search": "Search",
  "/insights": "Insights",
  "/settings": "Settings",
};

const SHORTCUTS = [
  ["c", "Write a task, or a message to the agent"],
  [`${MOD} Enter`, "Send it"],
  ["/", "Search the agents"],
  ["j k", "Next and previous agent"],
  ["1 – 6", "An agent's tabs"],
  ["h", "Go to the agents"],
  ["?", "This list"],
];

async function signOut() {
  await api.DELETE("/v1/sessions/{sessionId}", { params: { path: { sessionId: "current" } } });
  keepOnlyDraftsOf("");
  location.assign("/sign-in");
  // The page is leaving, and must not ask for anything more.
  await new Promise(() => {});
}

export function TopBar({ theme, setTheme }: { theme: string; setTheme: (theme: string) => void }) {
  const me = useMe();
  const [path, navigate] = useLocation();
  const [dialog, setDialog] = useState<"keys" | "leave">();
  const close = () => setDialog(undefined);
  useShortcuts({ "?": () => setDialog("keys"), h: () => navigate("/") });
  const current = Object.keys(PAGES).find((start) => start !== "/" && path.startsWith(start)) ?? "/";
  const name = me.displayName || me.name;
  return (
    <header className="top">
      <Link href="/" className="brand" aria-label="Overnight">
        <img src={icon} alt="" width={22} height={22} />
        <span className="desktop">Overnight</span>
      </Link>
      <nav aria-label="Main" className="grow">
        {Object.entries(PAGES).map(([href, label]) => (
          <Link key={href} href={href} aria-current={href === current ? "page" : undefined}>
            {label}
          </Link>
        ))}
      </nav>
      <Menu label="Account" face={<span className="avatar">{[...name][0]?.toUpperCase()}</span>}>
        <Label className="menu-label">
          <strong>{name}</strong>
          {sentence(me.role)}
        </Label>
        <Separator />
        <RadioGroup value={theme} onValueChange={setTheme} aria-label="Theme">
          {["system", "light", "dark"].map((value) => (
            <RadioItem key={value} value={value}>
              {sentence(value)} theme
              <ItemIndicator>
                <CheckIcon />
              </ItemIndicator>
            </RadioItem>
          ))}
        </RadioGroup>
        <Separator />
        <Item onSelect={() => setDialog("keys")}>
          Keyboard shortcuts<kbd>?</kbd>
        </Item>
        <Item onSelect={() => setDialog("leave")}>Sign out</Item>
      </Menu>
      {dialog === "leave" && (
        <FormDialog
          title="Sign out?"
          about="Agents go on working. Drafts that you have not sent are dropped."
          submit="Sign out"
          act={signOut}
          onClose={close}
        />
      )}
      {dialog === "keys" && (
        <Dialog title="Keyboard shortcuts" onClose={close}>
          <dl className="facts">
            {SHORTCUTS.map(([keys, does]) => (
              <div key={keys}>
                <dt>
                  <kbd>{keys}</kbd>
                </dt>
                <dd>{does}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </header>
  );
}

export function PausedBanner() {
  const { isAdmin } = useMe();
  if (!useInstallation().data?.paused) return null;
  return (
    <div className="banner warn" role="status">
      <PauseIcon />
      <span>All agents are paused, and keep their work. {!isAdmin && "An admin can resume them."}</span>
      {isAdmin && <ActionButton act={() => api.PUT("/v1/pause", { body: { paused: false } })}>Resume all</ActionButton>}
    </div>
  );
}
