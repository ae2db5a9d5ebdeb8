import { useState } from "react";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import { Dialog } from "./Dialog";
import { Loaded } from "./States";
import { Output } from "./Text";

const MAX_CHARACTERS = 200_000;

type Place = { agentId: string; runId: string; name: string };

export function LogButton({ label, ...place }: Place & { label?: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" className="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label ?? place.name}
      </button>
      {open && (
        <Dialog wide title={place.name} onClose={() => setOpen(false)}>
          <Log {...place} />
        </Dialog>
      )}
    </>
  );
}

function Log(path: Place) {
  const log = useGet(["log", path], async () => {
    const { data } = await api.GET("/v1/agents/{agentId}/runs/{runId}/logs/{name}", {
      params: { path },
      parseAs: "text",
    });
    return { data: data ?? "" };
  });
  const address = `/v1/agents/${path.agentId}/runs/${path.runId}/logs/${encodeURIComponent(path.name)}`;
  return (
    <Loaded query={log} what="the log">
      {(text) => (
        <>
          <Output label="Log" text={text.slice(-MAX_CHARACTERS) || "The log is empty."} />
          <p className="muted">
            {text.length > MAX_CHARACTERS && "This is its end. "}
            <a href={address} download={path.name}>
              Download the whole log
            </a>
          </p>
        </>
      )}
    </Loaded>
  );
}
