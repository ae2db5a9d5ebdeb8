import { tell } from "../api/queries";
import type { Agent, Run } from "../api/types";
import { useMe } from "../lib/page";
import { PromptBox } from "../ui/PromptBox";

function wording(run: Run): [submit: string, placeholder: string] {
  if (run.waiting?.reason === "answer") return ["Answer", "Answer the question"];
  if (run.waiting) return ["Send", "Say what the plan should do differently"];
  if (run.phase === "paused") return ["Send", "Leave a message for when it resumes"];
  if (run.phase === "done" || run.phase === "publishing") return ["Follow up", "Ask for more on the same branch"];
  return ["Send", "Steer the agent. It reads this at its next step"];
}

export function Composer({ agent, run, onSent }: { agent: Agent; run: Run; onSent: () => void }) {
  const { mayWork } = useMe();
  // Only its project starts a worker's runs, so one that has handed in its work takes no message.
  const isOpen = agent.role === "coder" || (agent.role === "worker" && !["publishing", "done"].includes(run.phase));
  if (!mayWork || !isOpen || agent.expiredAt) return null;
  if (agent.status === "ARCHIVED")
    return <p className="banner plain">This agent is marked done. Reopen it to ask for more.</p>;
  const [submit, placeholder] = wording(run);
  return (
    <PromptBox
      id="message"
      draft={agent.id}
      label="Message"
      placeholder={placeholder}
      submit={submit}
      act={(prompt) => tell(agent.id, prompt).then(onSent)}
    />
  );
}
