import { useQuery } from "@tanstack/react-query";
import { lazy, Suspense, useEffect, useLayoutEffect, useRef } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { AgentPage } from "../agent/AgentPage";
import { ApiError, api, body, SIGNED_OUT, setCsrfToken } from "../api/client";
import { Home } from "../home/Home";
import { MeContext, useTitle } from "../lib/page";
import { keepOnlyDraftsOf, useStored } from "../lib/stored";
import { Failure, Loading, NoSuch } from "../ui/States";
import { Boundary } from "./Boundary";
import { SignIn } from "./SignIn";
import { PausedBanner, TopBar } from "./TopBar";

const Insights = lazy(() => import("../insights/Insights"));
const Learning = lazy(() => import("../learning/Learning"));
const Projects = lazy(() => import("../projects/Projects"));
const ProjectPage = lazy(() => import("../projects/ProjectPage"));
const Reviews = lazy(() => import("../reviews/Reviews"));
const ReviewPage = lazy(() => import("../reviews/ReviewPage"));
const Inbox = lazy(() => import("../triage/Inbox"));
const TriagePage = lazy(() => import("../triage/TriagePage"));
const Search = lazy(() => import("../search/Search"));
const Sweeps = lazy(() => import("../sweeps/Sweeps"));
const Settings = lazy(() => import("../settings/Settings"));

export function App() {
  const [theme, setTheme] = useStored("localStorage", "theme", "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  return (
    <Switch>
      <Route path="/sign-in">
        <SignIn />
      </Route>
      <Route>
        <SignedIn theme={theme} setTheme={setTheme} />
      </Route>
    </Switch>
  );
}

function signInAddress() {
  const next = location.pathname + location.search;
  return next === "/" ? "/sign-in" : `/sign-in?${new URLSearchParams({ next })}`;
}

function SignedIn(theming: { theme: string; setTheme: (theme: string) => void }) {
  const [path] = useLocation();
  const me = useQuery({
    queryKey: ["me"],
    queryFn: async () => {
      const found = await body(api.GET("/v1/me"));
      setCsrfToken(found.csrfToken ?? "");
      keepOnlyDraftsOf(found.name);
      return found;
    },
  });
  useEffect(() => {
    // A fresh page, so that nothing of the ended session stays in memory.
    const leave = () => location.assign(signInAddress());
    addEventListener(SIGNED_OUT, leave, { once: true });
    return () => removeEventListener(SIGNED_OUT, leave);
  }, []);

  const main = useRef<HTMLElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is the change of page that matters
  useEffect(() => {
    main.current?.scrollTo(0, 0);
    // The link that had the focus went with the last page.
    if (document.activeElement === document.body) main.current?.focus();
  }, [path]);

  if (!me.data) {
    if (me.error instanceof ApiError && me.error.status === 401) return <Redirect to={signInAddress()} replace />;
    return (
      <main className="page">
        {me.error ? <Failure what="Overnight" error={me.error} retry={me.refetch} /> : <Loading />}
      </main>
    );
  }
  return (
    <MeContext value={me.data}>
      <a className="skip button" href="#main">
        Skip to the content
      </a>
      <TopBar {...theming} />
      <PausedBanner />
      <main id="main" ref={main} tabIndex={-1}>
        <Boundary place={path}>
          <Suspense
            fallback={
              <div className="page">
                <Loading />
              </div>
            }
          >
            <Switch>
              <Route path="/">
                <Home />
              </Route>
              <Route path="/agents/:id/:tab?">{({ id, tab }) => <AgentPage key={id} id={id} tab={tab ?? ""} />}</Route>
              <Route path="/projects/:id?/:tab?">
                {({ id, tab }) => (id ? <ProjectPage key={id} id={id} tab={tab ?? ""} /> : <Projects />)}
              </Route>
              <Route path="/reviews/:id?">{({ id }) => (id ? <ReviewPage key={id} id={id} /> : <Reviews />)}</Route>
              <Route path="/triage/:id?">{({ id }) => (id ? <TriagePage key={id} id={id} /> : <Inbox />)}</Route>
              <Route path="/search">
                <Search />
              </Route>
              <Route path="/sweeps/:section?">{({ section }) => <Sweeps section={section} />}</Route>
              <Route path="/insights">
                <Insights />
              </Route>
              <Route path="/insights/:section">{({ section }) => <Learning section={section} />}</Route>
              <Route path="/settings/:section?">{({ section }) => <Settings section={section} />}</Route>
              <Route>
                <NotFound />
              </Route>
            </Switch>
          </Suspense>
        </Boundary>
      </main>
    </MeContext>
  );
}

function NotFound() {
  useTitle("Not found");
  return <NoSuch what="page">Check the address for a typing mistake.</NoSuch>;
}
