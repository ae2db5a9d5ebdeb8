import { Tab } from "../ui/Tabs";

const SECTIONS = {
  "": "Outcomes",
  learning: "Learning",
  versions: "Versions",
  rules: "Rules",
  decisions: "Decisions",
};

export function InsightTabs({ current, repository }: { current: string; repository: string }) {
  const query = repository && `?${new URLSearchParams({ repository })}`;
  return (
    <nav className="tabs" aria-label="Insights">
      {Object.entries(SECTIONS).map(([name, title]) => (
        <Tab key={name} href={`/insights${name && `/${name}`}${query}`} current={name === current}>
          {title}
        </Tab>
      ))}
    </nav>
  );
}
