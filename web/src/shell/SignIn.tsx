import { KeyIcon, MarkGithubIcon } from "@primer/octicons-react";
import { useEffect, useState } from "react";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import icon from "../icon.svg";
import { useParameter, useTitle } from "../lib/page";
import { Loaded, Loading, Problem } from "../ui/States";

const FAILURES = new Map([
  ["not_allowed", "This account may not use Overnight. Ask an admin to add you, or sign in with another."],
  ["disabled", "This account is disabled. Ask an admin to enable it."],
  ["expired", "The sign-in took too long, or began in another browser. Try again."],
  ["already_linked", "That GitHub account is linked to another member. Ask an admin, or use another account."],
]);
const OTHERWISE = "The sign-in service failed. Try again; if it goes on, ask an admin to read the server's log.";

export function SignIn() {
  useTitle("Sign in");
  const [code] = useParameter("error");
  const [next] = useParameter("next");
  const providers = useGet(["providers"], () => api.GET("/auth/providers"));
  const link = useLoginLink();
  const query = new URLSearchParams({ next: next || "/" });
  return (
    <main className="sign-in">
      <img src={icon} alt="" width={44} height={44} />
      <h1>Sign in to Overnight</h1>
      <Problem error={link.error ?? (code ? { message: FAILURES.get(code) ?? OTHERWISE } : null)} />
      {link.busy ? (
        <Loading rows={1} />
      ) : (
        <Loaded query={providers} what="the ways to sign in" rows={1}>
          {({ oidc, github }) => (
            <>
              {oidc && (
                <a className="button primary" href={`/auth/oidc?${query}`}>
                  <KeyIcon />
                  Continue with single sign-on
                </a>
              )}
              {github && (
                <a className="button" href={`/auth/github?${query}`}>
                  <MarkGithubIcon />
                  Continue with GitHub
                </a>
              )}
              <p className="muted">
                {oidc || github ? "Or open" : "Open"} the link that <code>overnight login</code> prints, or ask an admin
                for one.
              </p>
            </>
          )}
        </Loaded>
      )}
      {code === "already_linked" && <a href="/settings/account">Back to your account</a>}
    </main>
  );
}

/** The token is in the fragment, which no server logs. It leaves the history before it is used. */
function useLoginLink() {
  const [state, setState] = useState<{ busy?: boolean; error?: Error }>({ busy: location.hash.length > 1 });
  useEffect(() => {
    function redeem() {
      const token = location.hash.slice(1);
      if (!token) return;
      history.replaceState(null, "", location.pathname);
      setState({ busy: true });
      api.POST("/auth/link", { body: { token } }).then(
        () => location.replace("/"),
        (error) => setState({ error }),
      );
    }
    redeem();
    addEventListener("hashchange", redeem);
    return () => removeEventListener("hashchange", redeem);
  }, []);
  return state;
}
