SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.batches (
    id text NOT NULL,
    project text NOT NULL,
    owner text NOT NULL,
    state text NOT NULL,
    fixer text,
    ticket text,
    base text,
    digest text,
    sequence integer,
    updated_at timestamp without time zone NOT NULL,
    paths json NOT NULL,
    evidence text NOT NULL,
    pins bytea,
    patch bytea
);
CREATE TABLE public.borrowed_files (
    issue_key text NOT NULL,
    path text NOT NULL,
    project text NOT NULL
);
CREATE TABLE public.decisions (
    id integer NOT NULL,
    batch_id text NOT NULL,
    digest text NOT NULL,
    approved boolean NOT NULL,
    by text NOT NULL,
    via text NOT NULL,
    reason text,
    at timestamp without time zone NOT NULL
);
CREATE SEQUENCE public.decisions_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.decisions_id_seq OWNED BY public.decisions.id;
CREATE TABLE public.error_log (
    error_id integer NOT NULL,
    issue_key text NOT NULL,
    phase text NOT NULL,
    attempt_number integer NOT NULL,
    error_type text NOT NULL,
    error_message text NOT NULL,
    review_suggestions json NOT NULL,
    created_at timestamp without time zone NOT NULL
);
CREATE SEQUENCE public.error_log_error_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.error_log_error_id_seq OWNED BY public.error_log.error_id;
CREATE TABLE public.expenses (
    id integer NOT NULL,
    project text NOT NULL,
    owner text NOT NULL,
    kind text NOT NULL,
    issues integer NOT NULL,
    seconds double precision NOT NULL,
    cost_usd double precision NOT NULL,
    prompt_bytes integer NOT NULL,
    at timestamp without time zone NOT NULL
);
CREATE SEQUENCE public.expenses_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.expenses_id_seq OWNED BY public.expenses.id;
CREATE TABLE public.file_owners (
    project text NOT NULL,
    path text NOT NULL,
    owner text NOT NULL
);
CREATE TABLE public.issue_executions (
    execution_id integer NOT NULL,
    issue_key text NOT NULL,
    phase text NOT NULL,
    status text NOT NULL,
    attempt_number integer NOT NULL,
    started_at timestamp without time zone NOT NULL,
    completed_at timestamp without time zone NOT NULL,
    duration_ms double precision NOT NULL,
    error_message text
);
CREATE SEQUENCE public.issue_executions_execution_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.issue_executions_execution_id_seq OWNED BY public.issue_executions.execution_id;
CREATE TABLE public.issues (
    key text NOT NULL,
    project text NOT NULL,
    path text NOT NULL,
    line integer,
    rule text NOT NULL,
    message text NOT NULL,
    severity text NOT NULL,
    rank integer NOT NULL,
    type text NOT NULL,
    quality text,
    clean_code_attribute text,
    line_hash text,
    source text NOT NULL,
    rule_context text,
    reported_at text,
    state text NOT NULL,
    assignee text,
    reason text,
    ticket text,
    batch_id text,
    analysis_attempts integer DEFAULT 0 NOT NULL,
    fix_attempts integer DEFAULT 0 NOT NULL,
    feedback json,
    analysis json,
    rescanned boolean,
    created_at timestamp without time zone NOT NULL,
    claimed_at timestamp without time zone,
    updated_at timestamp without time zone
);
CREATE TABLE public.leases (
    owner text NOT NULL,
    worker text NOT NULL,
    expires_at timestamp without time zone NOT NULL
);
CREATE TABLE public.memos (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.rules (
    key text NOT NULL,
    name text NOT NULL,
    text text NOT NULL,
    url text
);
CREATE TABLE public.state_transitions (
    transition_id integer NOT NULL,
    issue_key text NOT NULL,
    from_status text NOT NULL,
    to_status text NOT NULL,
    transitioned_at timestamp without time zone NOT NULL,
    triggered_by text NOT NULL,
    attempt_number integer NOT NULL,
    notes text
);
CREATE SEQUENCE public.state_transitions_transition_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.state_transitions_transition_id_seq OWNED BY public.state_transitions.transition_id;
ALTER TABLE ONLY public.decisions ALTER COLUMN id SET DEFAULT nextval('public.decisions_id_seq'::regclass);
ALTER TABLE ONLY public.error_log ALTER COLUMN error_id SET DEFAULT nextval('public.error_log_error_id_seq'::regclass);
ALTER TABLE ONLY public.expenses ALTER COLUMN id SET DEFAULT nextval('public.expenses_id_seq'::regclass);
ALTER TABLE ONLY public.issue_executions ALTER COLUMN execution_id SET DEFAULT nextval('public.issue_executions_execution_id_seq'::regclass);
ALTER TABLE ONLY public.state_transitions ALTER COLUMN transition_id SET DEFAULT nextval('public.state_transitions_transition_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.batches VALUES ('3ce9e2a8f2b6f5d1', 'shop', 'A', 'DECLINED', NULL, NULL, NULL, NULL, NULL, '2027-01-09 00:35:22.260022', '[]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:22.158835"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:22.248401"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"","lines":{},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, NULL);
INSERT INTO public.batches VALUES ('9d70abd480f4c2b4', 'shop', 'A', 'BLOCKED', NULL, NULL, '86f37437e03793e7b8882aa065b540c47b91e86f', 'f4e2bedd0f7a15129e58abd72d8c953c4656119fd6906385dc7bd483b6f17574', NULL, '2027-01-09 00:35:23.891445', '["failed_review.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:23.028774"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:23.117773"},"develop":{"by":"command","at":"2027-01-09T00:35:23.780954"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"Cleaned.","lines":{"a94c08c073703f73":1},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, '\x64696666202d2d67697420612f6661696c65645f7265766965772e707920622f6661696c65645f7265766965772e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f6661696c65645f7265766965772e70790a2b2b2b20622f6661696c65645f7265766965772e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a');
INSERT INTO public.batches VALUES ('d635792061ebc8ce', 'shop', 'A', 'DONE', NULL, NULL, 'f9f260556c9563995c7d5f7d64a69f4a0f42b799', 'b08dc8f77539eb96e770494ed51728ebceb2c822412995a4ad02e01a0d0b37ec', 3, '2027-01-09 00:35:31.436196', '["done.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:22.387849"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:22.512770"},"develop":{"by":"command","at":"2027-01-09T00:35:22.810454"},"review_fix":{"by":"command","at":"2027-01-09T00:35:22.934534"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"Cleaned.","lines":{"f6a0f3163e39a3e9":1},"restored":[],"quick_check":null,"fix_review":{"verdict":"PASS","reason":"The change follows the plan.","suggestions":[],"keys":[],"checks":[]},"suite":{"command":"! grep -rn --include=*.py broken .","per_test":false,"passed":0,"old_failures":[],"flaky":[],"passed_on_rerun":[],"log":"","seconds":0.02396499699989363,"patches_in_train":2,"sandbox":"bubblewrap"},"scan":{"scanner":"SCAN_COMMAND","counts":[{"rule":"SMELL","path":"done.py","before":1,"after":0}],"unseen":[]},"settled_too":[]}', NULL, '\x64696666202d2d67697420612f646f6e652e707920622f646f6e652e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f646f6e652e70790a2b2b2b20622f646f6e652e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a');
INSERT INTO public.batches VALUES ('e828aedae01a2e7c', 'shop', 'A', 'BLOCKED', NULL, NULL, '86f37437e03793e7b8882aa065b540c47b91e86f', 'bc119075c9fd2130db6184de50bcd72e740a3babada135e11275186551543c02', 5, '2027-01-09 00:35:25.945298', '["rejected.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:24.327137"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:24.434566"},"develop":{"by":"command","at":"2027-01-09T00:35:24.512852"},"review_fix":{"by":"command","at":"2027-01-09T00:35:24.602747"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"Cleaned.","lines":{"7b2bf5b515f2f09e":1},"restored":[],"quick_check":null,"fix_review":{"verdict":"PASS","reason":"The change follows the plan.","suggestions":[],"keys":[],"checks":[]},"suite":{"command":"! grep -rn --include=*.py broken .","per_test":false,"passed":0,"old_failures":[],"flaky":[],"passed_on_rerun":[],"log":"","seconds":0.028528046000019458,"patches_in_train":1,"sandbox":"bubblewrap"},"scan":{"scanner":"SCAN_COMMAND","counts":[{"rule":"SMELL","path":"rejected.py","before":1,"after":0}],"unseen":[]},"settled_too":[]}', NULL, '\x64696666202d2d67697420612f72656a65637465642e707920622f72656a65637465642e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f72656a65637465642e70790a2b2b2b20622f72656a65637465642e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a');
INSERT INTO public.batches VALUES ('040aef2be44af8ec', 'shop', 'A', 'MERGED', NULL, NULL, '86f37437e03793e7b8882aa065b540c47b91e86f', 'a707909bce0f8c7d6ee3635a86d525b942e98db0a694b36c585536c2cd876ff2', 4, '2027-01-09 00:35:31.114234', '["merged.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:23.969452"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:24.039554"},"develop":{"by":"command","at":"2027-01-09T00:35:24.117389"},"review_fix":{"by":"command","at":"2027-01-09T00:35:24.223534"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"Cleaned.","lines":{"71685d17e96cc191":1},"restored":[],"quick_check":null,"fix_review":{"verdict":"PASS","reason":"The change follows the plan.","suggestions":[],"keys":[],"checks":[]},"suite":{"command":"! grep -rn --include=*.py broken .","per_test":false,"passed":0,"old_failures":[],"flaky":[],"passed_on_rerun":[],"log":"","seconds":0.026663689000088198,"patches_in_train":1,"sandbox":"bubblewrap"},"scan":{"scanner":"SCAN_COMMAND","counts":[{"rule":"SMELL","path":"merged.py","before":1,"after":0}],"unseen":[]},"settled_too":[]}', NULL, '\x64696666202d2d67697420612f6d65726765642e707920622f6d65726765642e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f6d65726765642e70790a2b2b2b20622f6d65726765642e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a');
INSERT INTO public.batches VALUES ('d0575cd968228aa5', 'shop', 'A', 'APPROVED', NULL, NULL, 'f9f260556c9563995c7d5f7d64a69f4a0f42b799', '773056a9f97c65ef69955053d6b29c47aced23c3b43671d560318eadb400f025', 2, '2027-01-09 00:35:31.433709', '["approved.py", "tests/sonar_tdd/test_a7f3bfb2feb00782.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:21.346594"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:21.414643"},"characterize":{"by":"command","at":"2027-01-09T00:35:21.513419"},"develop":{"by":"command","at":"2027-01-09T00:35:22.604981"},"review_fix":{"by":"command","at":"2027-01-09T00:35:22.721544"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":{"paths":["tests/sonar_tdd/test_a7f3bfb2feb00782.py"],"passed_before":true,"test_ids":[],"log_before":"","passed_after":true,"log_after":"","expectations_changed":false},"summary":"Cleaned.","lines":{"a7f3bfb2feb00782":1},"restored":[],"quick_check":null,"fix_review":{"verdict":"PASS","reason":"The change follows the plan.","suggestions":[],"keys":[],"checks":[]},"suite":{"command":"! grep -rn --include=*.py broken .","per_test":false,"passed":0,"old_failures":[],"flaky":[],"passed_on_rerun":[],"log":"","seconds":0.02396499699989363,"patches_in_train":2,"sandbox":"bubblewrap"},"scan":{"scanner":"SCAN_COMMAND","counts":[{"rule":"SMELL","path":"approved.py","before":1,"after":0}],"unseen":[]},"settled_too":[]}', '\x64696666202d2d67697420612f74657374732f736f6e61725f7464642f746573745f613766336266623266656230303738322e707920622f74657374732f736f6e61725f7464642f746573745f613766336266623266656230303738322e70790a6e65772066696c65206d6f6465203130303634340a696e64657820303030303030303030303030303030303030303030303030303030303030303030303030303030302e2e646539616337323362353737653631393566656666336161613537343239663030636230343364660a2d2d2d202f6465762f6e756c6c0a2b2b2b20622f74657374732f736f6e61725f7464642f746573745f613766336266623266656230303738322e70790a4040202d302c30202b312c352040400a2b696d706f727420617070726f7665640a2b0a2b0a2b64656620746573745f70696e6e656428293a0a2b2020202061737365727420617070726f7665642e76616c75652829203d3d20310a', '\x64696666202d2d67697420612f617070726f7665642e707920622f617070726f7665642e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f617070726f7665642e70790a2b2b2b20622f617070726f7665642e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a64696666202d2d67697420612f74657374732f736f6e61725f7464642f746573745f613766336266623266656230303738322e707920622f74657374732f736f6e61725f7464642f746573745f613766336266623266656230303738322e70790a6e65772066696c65206d6f6465203130303634340a696e64657820303030303030303030303030303030303030303030303030303030303030303030303030303030302e2e646539616337323362353737653631393566656666336161613537343239663030636230343364660a2d2d2d202f6465762f6e756c6c0a2b2b2b20622f74657374732f736f6e61725f7464642f746573745f613766336266623266656230303738322e70790a4040202d302c30202b312c352040400a2b696d706f727420617070726f7665640a2b0a2b0a2b64656620746573745f70696e6e656428293a0a2b2020202061737365727420617070726f7665642e76616c75652829203d3d20310a');
INSERT INTO public.batches VALUES ('0697bf256bd4264a', 'shop', 'A', 'ANALYZING', NULL, NULL, NULL, NULL, NULL, '2027-01-09 00:35:34.596235', '[]', '{"signatures":{},"analysis_review":null,"pinning":null,"summary":"","lines":{},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, NULL);
INSERT INTO public.batches VALUES ('46adf8644d4f9d99', 'shop', 'A', 'REVIEW_ANALYSIS', NULL, NULL, NULL, NULL, NULL, '2027-01-09 00:35:35.823422', '[]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:35.818529"}},"analysis_review":null,"pinning":null,"summary":"","lines":{},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, NULL);
INSERT INTO public.batches VALUES ('1e0fa9daf4d19052', 'shop', 'A', 'DEVELOPING', NULL, NULL, NULL, NULL, NULL, '2027-01-09 00:35:40.193092', '[]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:40.102524"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:40.180164"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"","lines":{},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, NULL);
INSERT INTO public.batches VALUES ('65095db2d77ff364', 'shop', 'A', 'JIRA_CREATED', NULL, 'FIX-1', NULL, NULL, NULL, '2027-01-09 00:35:37.455856', '[]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:37.344241"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:37.422912"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"","lines":{},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, NULL);
INSERT INTO public.batches VALUES ('8b05fbabb88d9fe2', 'shop', 'A', 'REPORT_CREATED', NULL, NULL, NULL, NULL, NULL, '2027-01-09 00:35:38.898707', '[]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:38.807387"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:38.889802"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"","lines":{},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, NULL);
INSERT INTO public.batches VALUES ('2b3b16d85c2e78d4', 'shop', 'A', 'REVIEW_FIX', NULL, NULL, 'f9f260556c9563995c7d5f7d64a69f4a0f42b799', '310c3ff9bb15ae54b55ae29326328922cb11b80f090edd7ee6d4cb5d86a2b278', NULL, '2027-01-09 00:35:41.67245', '["review_fix.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:41.487183"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:41.559085"},"develop":{"by":"command","at":"2027-01-09T00:35:41.637374"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"Cleaned.","lines":{"b884858b804ff4f7":1},"restored":[],"quick_check":null,"fix_review":null,"suite":null,"scan":null,"settled_too":[]}', NULL, '\x64696666202d2d67697420612f7265766965775f6669782e707920622f7265766965775f6669782e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f7265766965775f6669782e70790a2b2b2b20622f7265766965775f6669782e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a');
INSERT INTO public.batches VALUES ('7a8671ea49af3648', 'shop', 'A', 'TESTING', NULL, NULL, 'f9f260556c9563995c7d5f7d64a69f4a0f42b799', 'e546d3fc8c407caf0dfb797ea5109dd3b8a1a6c787e56b1055a9fb6764975d4e', NULL, '2027-01-09 00:35:43.119399', '["testing.py"]', '{"signatures":{"analyze":{"by":"command","at":"2027-01-09T00:35:42.861616"},"review_analysis":{"by":"command","at":"2027-01-09T00:35:42.930142"},"develop":{"by":"command","at":"2027-01-09T00:35:43.002091"},"review_fix":{"by":"command","at":"2027-01-09T00:35:43.114587"}},"analysis_review":{"verdict":"PASS","reason":"The plan fits.","suggestions":[],"keys":[],"checks":[]},"pinning":null,"summary":"Cleaned.","lines":{"22db7c723fb9fef4":1},"restored":[],"quick_check":null,"fix_review":{"verdict":"PASS","reason":"The change follows the plan.","suggestions":[],"keys":[],"checks":[]},"suite":null,"scan":null,"settled_too":[]}', NULL, '\x64696666202d2d67697420612f74657374696e672e707920622f74657374696e672e70790a696e64657820643230656663306637623433306366633265666664623939336338383464663633353339626366622e2e35613363303832366131636263383439303262376465333232303939303039623234326338306562203130303634340a2d2d2d20612f74657374696e672e70790a2b2b2b20622f74657374696e672e70790a4040202d312c34202b312c342040400a2d5631203d2022736d656c6c220a2b5631203d2022636c65616e220a200a200a206465662076616c756528293a0a');
INSERT INTO public.decisions VALUES (1, 'e828aedae01a2e7c', 'bc119075c9fd2130db6184de50bcd72e740a3babada135e11275186551543c02', false, 'A', 'cli', 'Keep the name.', '2027-01-09 00:35:25.923055');
INSERT INTO public.decisions VALUES (2, '735eb46857a43bbc', '34501c86c63255f1b33f900f56320fef0040b1a1276317f3df0728dc721971cc', false, 'A', 'cli', 'Keep the name.', '2027-01-09 00:35:26.722124');
INSERT INTO public.decisions VALUES (3, '4a307faa0b3bed91', 'ac49fe731bb62bfdeb36a5729809fa9f3f615351075252041ec9dde774911de5', false, 'A', 'cli', 'Keep the name.', '2027-01-09 00:35:27.401173');
INSERT INTO public.decisions VALUES (4, '040aef2be44af8ec', 'a707909bce0f8c7d6ee3635a86d525b942e98db0a694b36c585536c2cd876ff2', true, 'A', 'cli', NULL, '2027-01-09 00:35:28.973524');
INSERT INTO public.decisions VALUES (5, 'd0575cd968228aa5', '773056a9f97c65ef69955053d6b29c47aced23c3b43671d560318eadb400f025', true, 'A', 'cli', NULL, '2027-01-09 00:35:28.973509');
INSERT INTO public.error_log VALUES (1, 'a94c08c073703f73', 'REVIEW_FIX', 1, 'review_fix', 'Rejected by policy: no renames.', '[]', '2027-01-09 00:35:23.315002');
INSERT INTO public.error_log VALUES (2, 'a94c08c073703f73', 'REVIEW_FIX', 2, 'review_fix', 'Rejected by policy: no renames.', '[]', '2027-01-09 00:35:23.508008');
INSERT INTO public.error_log VALUES (3, 'a94c08c073703f73', 'REVIEW_FIX', 3, 'review_fix', 'Rejected by policy: no renames.', '[]', '2027-01-09 00:35:23.708181');
INSERT INTO public.error_log VALUES (4, 'a94c08c073703f73', 'REVIEW_FIX', 4, 'review_fix', 'Rejected by policy: no renames.', '[]', '2027-01-09 00:35:23.887173');
INSERT INTO public.error_log VALUES (5, '7b2bf5b515f2f09e', 'DONE', 1, 'rejected', 'Rejected by A: Keep the name.', '[]', '2027-01-09 00:35:25.935398');
INSERT INTO public.error_log VALUES (6, '04468a22dc96142d', 'DONE', 1, 'rejected', 'Rejected by A: Keep the name.', '[]', '2027-01-09 00:35:26.73246');
INSERT INTO public.error_log VALUES (7, 'f84e46a82c7485f0', 'DONE', 1, 'rejected', 'Rejected by A: Keep the name.', '[]', '2027-01-09 00:35:27.416976');
INSERT INTO public.expenses VALUES (1, 'shop', 'A', 'suite', 0, 0.037804087000040454, 0, 0, '2027-01-09 00:35:21.116897');
INSERT INTO public.expenses VALUES (2, 'shop', 'A', 'scan', 0, 0.05549022200011677, 0, 0, '2027-01-09 00:35:21.226496');
INSERT INTO public.expenses VALUES (3, 'shop', 'A', 'analyze', 1, 0.05096490300002188, 0.25, 4262, '2027-01-09 00:35:21.339009');
INSERT INTO public.expenses VALUES (4, 'shop', 'A', 'review_analysis', 1, 0.04949273099987295, 0, 4102, '2027-01-09 00:35:21.409173');
INSERT INTO public.expenses VALUES (5, 'shop', 'A', 'characterize', 1, 0.05376811099995393, 0, 3665, '2027-01-09 00:35:21.485149');
INSERT INTO public.expenses VALUES (6, 'shop', 'A', 'analyze', 1, 0.05086075200006235, 0.25, 4276, '2027-01-09 00:35:21.589336');
INSERT INTO public.expenses VALUES (7, 'shop', 'A', 'review_analysis', 1, 0.054739900000186026, 0, 4109, '2027-01-09 00:35:21.660547');
INSERT INTO public.expenses VALUES (8, 'shop', 'A', 'analyze', 1, 0.052754427000081705, 0.25, 4276, '2027-01-09 00:35:21.742356');
INSERT INTO public.expenses VALUES (9, 'shop', 'A', 'review_analysis', 1, 0.0671089889999621, 0, 4105, '2027-01-09 00:35:21.830224');
INSERT INTO public.expenses VALUES (10, 'shop', 'A', 'develop', 1, 0.05468896500019582, 0, 3464, '2027-01-09 00:35:21.915016');
INSERT INTO public.expenses VALUES (11, 'shop', 'A', 'review_fix', 1, 0.05466514500017183, 0, 4201, '2027-01-09 00:35:22.029125');
INSERT INTO public.expenses VALUES (12, 'shop', 'A', 'pinning', 1, 0.03999650500009011, 0, 0, '2027-01-09 00:35:22.1288');
INSERT INTO public.expenses VALUES (13, 'shop', 'A', 'analyze', 1, 0.06733912800018516, 0.25, 4262, '2027-01-09 00:35:22.152234');
INSERT INTO public.expenses VALUES (14, 'shop', 'A', 'suite', 1, 0.045127172000093196, 0, 0, '2027-01-09 00:35:22.222726');
INSERT INTO public.expenses VALUES (15, 'shop', 'A', 'review_analysis', 1, 0.06515166400004091, 0, 4095, '2027-01-09 00:35:22.238536');
INSERT INTO public.expenses VALUES (16, 'shop', 'A', 'scan', 1, 0.07278414300003533, 0, 0, '2027-01-09 00:35:22.311364');
INSERT INTO public.expenses VALUES (17, 'shop', 'A', 'analyze', 1, 0.07036112699984187, 0.25, 4254, '2027-01-09 00:35:22.357533');
INSERT INTO public.expenses VALUES (18, 'shop', 'A', 'review_analysis', 1, 0.057993415999817444, 0, 4083, '2027-01-09 00:35:22.506088');
INSERT INTO public.expenses VALUES (19, 'shop', 'A', 'develop', 1, 0.05394509999996444, 0, 3520, '2027-01-09 00:35:22.603648');
INSERT INTO public.expenses VALUES (20, 'shop', 'A', 'review_fix', 1, 0.05580114899998989, 0, 4452, '2027-01-09 00:35:22.715588');
INSERT INTO public.expenses VALUES (21, 'shop', 'A', 'develop', 1, 0.058756911000045875, 0, 3442, '2027-01-09 00:35:22.809141');
INSERT INTO public.expenses VALUES (22, 'shop', 'A', 'suite', 1, 0.04305400700013706, 0, 0, '2027-01-09 00:35:22.814145');
INSERT INTO public.expenses VALUES (23, 'shop', 'A', 'pinning', 1, 0.03798382199988737, 0, 0, '2027-01-09 00:35:22.865183');
INSERT INTO public.expenses VALUES (24, 'shop', 'A', 'review_fix', 1, 0.061488908000001175, 0, 4157, '2027-01-09 00:35:22.927841');
INSERT INTO public.expenses VALUES (25, 'shop', 'A', 'scan', 1, 0.06689146899998377, 0, 0, '2027-01-09 00:35:22.952386');
INSERT INTO public.expenses VALUES (26, 'shop', 'A', 'analyze', 1, 0.055536415000005945, 0.25, 4272, '2027-01-09 00:35:23.021462');
INSERT INTO public.expenses VALUES (27, 'shop', 'A', 'suite', 1, 0.03829912299988791, 0, 0, '2027-01-09 00:35:23.05917');
INSERT INTO public.expenses VALUES (28, 'shop', 'A', 'review_analysis', 1, 0.0625646329999654, 0, 4101, '2027-01-09 00:35:23.112038');
INSERT INTO public.expenses VALUES (29, 'shop', 'A', 'scan', 1, 0.07170701599989115, 0, 0, '2027-01-09 00:35:23.151043');
INSERT INTO public.expenses VALUES (30, 'shop', 'A', 'develop', 1, 0.05693067500010329, 0, 3460, '2027-01-09 00:35:23.20118');
INSERT INTO public.expenses VALUES (31, 'shop', 'A', 'review_fix', 1, 0.05740523400004349, 0, 4193, '2027-01-09 00:35:23.305956');
INSERT INTO public.expenses VALUES (32, 'shop', 'A', 'develop', 1, 0.056437208000033934, 0, 3562, '2027-01-09 00:35:23.389954');
INSERT INTO public.expenses VALUES (33, 'shop', 'A', 'review_fix', 1, 0.05791484400015179, 0, 4295, '2027-01-09 00:35:23.498631');
INSERT INTO public.expenses VALUES (34, 'shop', 'A', 'develop', 1, 0.05711650299986104, 0, 3562, '2027-01-09 00:35:23.584779');
INSERT INTO public.expenses VALUES (35, 'shop', 'A', 'review_fix', 1, 0.061685391000082745, 0, 4295, '2027-01-09 00:35:23.698153');
INSERT INTO public.expenses VALUES (36, 'shop', 'A', 'develop', 1, 0.0539559559999816, 0, 3562, '2027-01-09 00:35:23.779779');
INSERT INTO public.expenses VALUES (37, 'shop', 'A', 'review_fix', 1, 0.052564801000016814, 0, 4295, '2027-01-09 00:35:23.878224');
INSERT INTO public.expenses VALUES (38, 'shop', 'A', 'analyze', 1, 0.05219899400003669, 0.25, 4258, '2027-01-09 00:35:23.963455');
INSERT INTO public.expenses VALUES (39, 'shop', 'A', 'review_analysis', 1, 0.052940239999998084, 0, 4087, '2027-01-09 00:35:24.033144');
INSERT INTO public.expenses VALUES (40, 'shop', 'A', 'develop', 1, 0.055130227999825365, 0, 3446, '2027-01-09 00:35:24.116');
INSERT INTO public.expenses VALUES (41, 'shop', 'A', 'review_fix', 1, 0.05153465199987295, 0, 4165, '2027-01-09 00:35:24.217909');
INSERT INTO public.expenses VALUES (42, 'shop', 'A', 'suite', 1, 0.03540328100007173, 0, 0, '2027-01-09 00:35:24.302943');
INSERT INTO public.expenses VALUES (43, 'shop', 'A', 'analyze', 1, 0.06855655399999705, 0.25, 4262, '2027-01-09 00:35:24.316906');
INSERT INTO public.expenses VALUES (44, 'shop', 'A', 'scan', 1, 0.06751457899986235, 0, 0, '2027-01-09 00:35:24.392497');
INSERT INTO public.expenses VALUES (45, 'shop', 'A', 'review_analysis', 1, 0.08815705400002116, 0, 4091, '2027-01-09 00:35:24.428724');
INSERT INTO public.expenses VALUES (46, 'shop', 'A', 'develop', 1, 0.05259336900007838, 0, 3450, '2027-01-09 00:35:24.511608');
INSERT INTO public.expenses VALUES (47, 'shop', 'A', 'review_fix', 1, 0.04217301900007442, 0, 4173, '2027-01-09 00:35:24.597998');
INSERT INTO public.expenses VALUES (48, 'shop', 'A', 'analyze', 1, 0.057108344999960536, 0.25, 4260, '2027-01-09 00:35:24.690633');
INSERT INTO public.expenses VALUES (49, 'shop', 'A', 'suite', 1, 0.0375010210000255, 0, 0, '2027-01-09 00:35:24.696306');
INSERT INTO public.expenses VALUES (50, 'shop', 'A', 'review_analysis', 1, 0.06399106100002427, 0, 4089, '2027-01-09 00:35:24.779498');
INSERT INTO public.expenses VALUES (51, 'shop', 'A', 'scan', 1, 0.07340025200005584, 0, 0, '2027-01-09 00:35:24.783987');
INSERT INTO public.expenses VALUES (52, 'shop', 'A', 'develop', 1, 0.057258830000137095, 0, 3448, '2027-01-09 00:35:24.880021');
INSERT INTO public.expenses VALUES (53, 'shop', 'A', 'review_fix', 1, 0.05813018200001352, 0, 4169, '2027-01-09 00:35:25.000593');
INSERT INTO public.expenses VALUES (54, 'shop', 'A', 'suite', 1, 0.03334916999983761, 0, 0, '2027-01-09 00:35:25.082313');
INSERT INTO public.expenses VALUES (55, 'shop', 'A', 'scan', 1, 0.05842521999989003, 0, 0, '2027-01-09 00:35:25.157034');
INSERT INTO public.expenses VALUES (56, 'shop', 'A', 'suite', 1, 0.04064634500014108, 0, 0, '2027-01-09 00:35:30.044664');
INSERT INTO public.expenses VALUES (57, 'shop', 'A', 'suite', 0, 0.0363042259998565, 0, 0, '2027-01-09 00:35:31.100278');
INSERT INTO public.expenses VALUES (58, 'shop', 'A', 'suite', 2, 0.03204967600004238, 0, 0, '2027-01-09 00:35:31.204979');
INSERT INTO public.expenses VALUES (59, 'shop', 'A', 'pinning', 1, 0.03246965299990734, 0, 0, '2027-01-09 00:35:31.251429');
INSERT INTO public.expenses VALUES (60, 'shop', 'A', 'scan', 0, 0.05963298799997574, 0, 0, '2027-01-09 00:35:31.349679');
INSERT INTO public.expenses VALUES (61, 'shop', 'A', 'scan', 2, 0.056220630000098026, 0, 0, '2027-01-09 00:35:31.418013');
INSERT INTO public.expenses VALUES (62, 'shop', 'A', 'scan', 0, 0.05802864799989038, 0, 0, '2027-01-09 00:35:34.583211');
INSERT INTO public.expenses VALUES (63, 'shop', 'A', 'scan', 0, 0.06853571200008446, 0, 0, '2027-01-09 00:35:35.683376');
INSERT INTO public.expenses VALUES (64, 'shop', 'A', 'analyze', 1, 0.05798537900000156, 0.25, 4276, '2027-01-09 00:35:35.810195');
INSERT INTO public.expenses VALUES (65, 'shop', 'A', 'scan', 0, 0.0682316349998473, 0, 0, '2027-01-09 00:35:37.224951');
INSERT INTO public.expenses VALUES (66, 'shop', 'A', 'analyze', 1, 0.05490569400012646, 0.25, 4270, '2027-01-09 00:35:37.337422');
INSERT INTO public.expenses VALUES (67, 'shop', 'A', 'review_analysis', 1, 0.058326366999835955, 0, 4099, '2027-01-09 00:35:37.417027');
INSERT INTO public.expenses VALUES (68, 'shop', 'A', 'scan', 0, 0.07198432899986074, 0, 0, '2027-01-09 00:35:38.679448');
INSERT INTO public.expenses VALUES (69, 'shop', 'A', 'analyze', 1, 0.0621724269999504, 0.25, 4274, '2027-01-09 00:35:38.800324');
INSERT INTO public.expenses VALUES (70, 'shop', 'A', 'review_analysis', 1, 0.06103214799986745, 0, 4103, '2027-01-09 00:35:38.883284');
INSERT INTO public.expenses VALUES (71, 'shop', 'A', 'scan', 0, 0.06935001900001225, 0, 0, '2027-01-09 00:35:39.981049');
INSERT INTO public.expenses VALUES (72, 'shop', 'A', 'analyze', 1, 0.06364962099996774, 0.25, 4266, '2027-01-09 00:35:40.094812');
INSERT INTO public.expenses VALUES (73, 'shop', 'A', 'review_analysis', 1, 0.057853696999927706, 0, 4095, '2027-01-09 00:35:40.174528');
INSERT INTO public.expenses VALUES (74, 'shop', 'A', 'scan', 0, 0.07133139999996274, 0, 0, '2027-01-09 00:35:41.366614');
INSERT INTO public.expenses VALUES (75, 'shop', 'A', 'analyze', 1, 0.054156039999952554, 0.25, 4266, '2027-01-09 00:35:41.480237');
INSERT INTO public.expenses VALUES (76, 'shop', 'A', 'review_analysis', 1, 0.05196148000004541, 0, 4095, '2027-01-09 00:35:41.553019');
INSERT INTO public.expenses VALUES (77, 'shop', 'A', 'develop', 1, 0.05248740000001817, 0, 3454, '2027-01-09 00:35:41.63616');
INSERT INTO public.expenses VALUES (78, 'shop', 'A', 'scan', 0, 0.060352675999865824, 0, 0, '2027-01-09 00:35:42.750572');
INSERT INTO public.expenses VALUES (79, 'shop', 'A', 'analyze', 1, 0.05064133399991988, 0.25, 4260, '2027-01-09 00:35:42.854673');
INSERT INTO public.expenses VALUES (80, 'shop', 'A', 'review_analysis', 1, 0.04947261300003447, 0, 4089, '2027-01-09 00:35:42.924336');
INSERT INTO public.expenses VALUES (81, 'shop', 'A', 'develop', 1, 0.05069441299997379, 0, 3448, '2027-01-09 00:35:43.000931');
INSERT INTO public.expenses VALUES (82, 'shop', 'A', 'review_fix', 1, 0.05168834899996, 0, 4169, '2027-01-09 00:35:43.108915');
INSERT INTO public.file_owners VALUES ('shop', 'approved.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'done.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'retried.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'claimed.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'analyzing.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'review_analysis.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'jira_created.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'report_created.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'developing.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'review_fix.py', 'A');
INSERT INTO public.file_owners VALUES ('shop', 'testing.py', 'A');
INSERT INTO public.issue_executions VALUES (1, 'a7f3bfb2feb00782', 'ANALYZING', 'success', 1, '2027-01-09 00:35:21.235766', '2027-01-09 00:35:21.349523', 113.75699999999999, NULL);
INSERT INTO public.issue_executions VALUES (2, 'a7f3bfb2feb00782', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:21.349523', '2027-01-09 00:35:21.419398', 69.875, NULL);
INSERT INTO public.issue_executions VALUES (3, 'a7f3bfb2feb00782', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:21.419398', '2027-01-09 00:35:21.422981', 3.5829999999999997, NULL);
INSERT INTO public.issue_executions VALUES (4, 'ab3ff8ea5d4b3bf6', 'ANALYZING', 'success', 1, '2027-01-09 00:35:21.52214', '2027-01-09 00:35:21.597847', 75.707, NULL);
INSERT INTO public.issue_executions VALUES (5, 'ab3ff8ea5d4b3bf6', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:21.597847', '2027-01-09 00:35:21.673831', 75.984, NULL);
INSERT INTO public.issue_executions VALUES (6, 'f84e46a82c7485f0', 'ANALYZING', 'success', 1, '2027-01-09 00:35:21.681898', '2027-01-09 00:35:21.753022', 71.12400000000001, NULL);
INSERT INTO public.issue_executions VALUES (7, 'f84e46a82c7485f0', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:21.753022', '2027-01-09 00:35:21.844276', 91.254, NULL);
INSERT INTO public.issue_executions VALUES (8, 'f84e46a82c7485f0', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:21.844276', '2027-01-09 00:35:21.849426', 5.15, NULL);
INSERT INTO public.issue_executions VALUES (9, 'f84e46a82c7485f0', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:21.849426', '2027-01-09 00:35:21.949635', 100.209, NULL);
INSERT INTO public.issue_executions VALUES (10, 'f84e46a82c7485f0', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:21.949635', '2027-01-09 00:35:22.03813', 88.495, NULL);
INSERT INTO public.issue_executions VALUES (11, '05c2b94b3f68f061', 'ANALYZING', 'success', 1, '2027-01-09 00:35:22.056827', '2027-01-09 00:35:22.161413', 104.586, NULL);
INSERT INTO public.issue_executions VALUES (12, '05c2b94b3f68f061', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:22.161413', '2027-01-09 00:35:22.256472', 95.059, NULL);
INSERT INTO public.issue_executions VALUES (13, 'f84e46a82c7485f0', 'TESTING', 'success', 1, '2027-01-09 00:35:22.03813', '2027-01-09 00:35:22.317642', 279.512, NULL);
INSERT INTO public.issue_executions VALUES (14, 'f6a0f3163e39a3e9', 'ANALYZING', 'success', 1, '2027-01-09 00:35:22.266197', '2027-01-09 00:35:22.410634', 144.437, NULL);
INSERT INTO public.issue_executions VALUES (15, 'a7f3bfb2feb00782', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:21.422981', '2027-01-09 00:35:22.6313', 1208.319, NULL);
INSERT INTO public.issue_executions VALUES (16, 'f6a0f3163e39a3e9', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:22.410634', '2027-01-09 00:35:22.638725', 228.09099999999998, NULL);
INSERT INTO public.issue_executions VALUES (17, 'a7f3bfb2feb00782', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:22.6313', '2027-01-09 00:35:22.724318', 93.018, NULL);
INSERT INTO public.issue_executions VALUES (18, 'f6a0f3163e39a3e9', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:22.638725', '2027-01-09 00:35:22.732858', 94.133, NULL);
INSERT INTO public.issue_executions VALUES (19, 'f6a0f3163e39a3e9', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:22.732858', '2027-01-09 00:35:22.841404', 108.546, NULL);
INSERT INTO public.issue_executions VALUES (20, 'f6a0f3163e39a3e9', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:22.841404', '2027-01-09 00:35:22.93745', 96.046, NULL);
INSERT INTO public.issue_executions VALUES (21, 'a7f3bfb2feb00782', 'TESTING', 'success', 1, '2027-01-09 00:35:22.724318', '2027-01-09 00:35:22.958686', 234.368, NULL);
INSERT INTO public.issue_executions VALUES (22, 'a94c08c073703f73', 'ANALYZING', 'success', 1, '2027-01-09 00:35:22.944222', '2027-01-09 00:35:23.031922', 87.7, NULL);
INSERT INTO public.issue_executions VALUES (23, 'a94c08c073703f73', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:23.031922', '2027-01-09 00:35:23.12335', 91.428, NULL);
INSERT INTO public.issue_executions VALUES (24, 'a94c08c073703f73', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:23.12335', '2027-01-09 00:35:23.127385', 4.035, NULL);
INSERT INTO public.issue_executions VALUES (25, 'f6a0f3163e39a3e9', 'TESTING', 'success', 1, '2027-01-09 00:35:22.93745', '2027-01-09 00:35:23.160675', 223.225, NULL);
INSERT INTO public.issue_executions VALUES (26, 'a94c08c073703f73', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:23.127385', '2027-01-09 00:35:23.227088', 99.703, NULL);
INSERT INTO public.issue_executions VALUES (27, 'a94c08c073703f73', 'REVIEW_FIX', 'failed', 1, '2027-01-09 00:35:23.227088', '2027-01-09 00:35:23.315002', 87.914, 'Rejected by policy: no renames.');
INSERT INTO public.issue_executions VALUES (28, 'a94c08c073703f73', 'DEVELOPING', 'success', 2, '2027-01-09 00:35:23.315002', '2027-01-09 00:35:23.418188', 103.186, NULL);
INSERT INTO public.issue_executions VALUES (29, 'a94c08c073703f73', 'REVIEW_FIX', 'failed', 2, '2027-01-09 00:35:23.418188', '2027-01-09 00:35:23.508008', 89.82, 'Rejected by policy: no renames.');
INSERT INTO public.issue_executions VALUES (30, 'a94c08c073703f73', 'DEVELOPING', 'success', 3, '2027-01-09 00:35:23.508008', '2027-01-09 00:35:23.616342', 108.334, NULL);
INSERT INTO public.issue_executions VALUES (31, 'a94c08c073703f73', 'REVIEW_FIX', 'failed', 3, '2027-01-09 00:35:23.616342', '2027-01-09 00:35:23.708181', 91.839, 'Rejected by policy: no renames.');
INSERT INTO public.issue_executions VALUES (32, 'a94c08c073703f73', 'DEVELOPING', 'success', 4, '2027-01-09 00:35:23.708181', '2027-01-09 00:35:23.80731', 99.12899999999999, NULL);
INSERT INTO public.issue_executions VALUES (33, 'a94c08c073703f73', 'REVIEW_FIX', 'blocked', 4, '2027-01-09 00:35:23.80731', '2027-01-09 00:35:23.887173', 79.863, 'Rejected by policy: no renames.');
INSERT INTO public.issue_executions VALUES (34, '71685d17e96cc191', 'ANALYZING', 'success', 1, '2027-01-09 00:35:23.897094', '2027-01-09 00:35:23.972164', 75.07, NULL);
INSERT INTO public.issue_executions VALUES (35, '71685d17e96cc191', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:23.972164', '2027-01-09 00:35:24.046448', 74.284, NULL);
INSERT INTO public.issue_executions VALUES (36, '71685d17e96cc191', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:24.046448', '2027-01-09 00:35:24.050588', 4.14, NULL);
INSERT INTO public.issue_executions VALUES (37, '71685d17e96cc191', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:24.050588', '2027-01-09 00:35:24.143408', 92.82, NULL);
INSERT INTO public.issue_executions VALUES (38, '71685d17e96cc191', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:24.143408', '2027-01-09 00:35:24.225796', 82.388, NULL);
INSERT INTO public.issue_executions VALUES (39, '7b2bf5b515f2f09e', 'ANALYZING', 'success', 1, '2027-01-09 00:35:24.233499', '2027-01-09 00:35:24.333665', 100.16600000000001, NULL);
INSERT INTO public.issue_executions VALUES (40, '71685d17e96cc191', 'TESTING', 'success', 1, '2027-01-09 00:35:24.225796', '2027-01-09 00:35:24.400097', 174.30100000000002, NULL);
INSERT INTO public.issue_executions VALUES (41, '7b2bf5b515f2f09e', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:24.333665', '2027-01-09 00:35:24.441903', 108.238, NULL);
INSERT INTO public.issue_executions VALUES (42, '7b2bf5b515f2f09e', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:24.441903', '2027-01-09 00:35:24.445412', 3.509, NULL);
INSERT INTO public.issue_executions VALUES (43, '7b2bf5b515f2f09e', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:24.445412', '2027-01-09 00:35:24.53724', 91.828, NULL);
INSERT INTO public.issue_executions VALUES (44, '7b2bf5b515f2f09e', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:24.53724', '2027-01-09 00:35:24.604975', 67.735, NULL);
INSERT INTO public.issue_executions VALUES (45, '04468a22dc96142d', 'ANALYZING', 'success', 1, '2027-01-09 00:35:24.612651', '2027-01-09 00:35:24.70178', 89.129, NULL);
INSERT INTO public.issue_executions VALUES (46, '7b2bf5b515f2f09e', 'TESTING', 'success', 1, '2027-01-09 00:35:24.604975', '2027-01-09 00:35:24.78816', 183.18499999999997, NULL);
INSERT INTO public.issue_executions VALUES (47, '04468a22dc96142d', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:24.70178', '2027-01-09 00:35:24.804324', 102.544, NULL);
INSERT INTO public.issue_executions VALUES (48, '04468a22dc96142d', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:24.804324', '2027-01-09 00:35:24.808357', 4.033, NULL);
INSERT INTO public.issue_executions VALUES (49, '04468a22dc96142d', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:24.808357', '2027-01-09 00:35:24.913723', 105.366, NULL);
INSERT INTO public.issue_executions VALUES (50, '04468a22dc96142d', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:24.913723', '2027-01-09 00:35:25.010929', 97.206, NULL);
INSERT INTO public.issue_executions VALUES (51, '04468a22dc96142d', 'TESTING', 'success', 1, '2027-01-09 00:35:25.010929', '2027-01-09 00:35:25.161751', 150.822, NULL);
INSERT INTO public.issue_executions VALUES (52, 'a7f3bfb2feb00782', 'TESTING', 'success', 1, '2027-01-09 00:35:31.116154', '2027-01-09 00:35:31.427265', 311.11100000000005, NULL);
INSERT INTO public.issue_executions VALUES (53, 'f6a0f3163e39a3e9', 'TESTING', 'success', 1, '2027-01-09 00:35:31.117993', '2027-01-09 00:35:31.434936', 316.943, NULL);
INSERT INTO public.issue_executions VALUES (54, '721f197dc8e5b0be', 'ANALYZING', 'success', 1, '2027-01-09 00:35:35.696179', '2027-01-09 00:35:35.821769', 125.59, NULL);
INSERT INTO public.issue_executions VALUES (55, '5e3bd539129db05f', 'ANALYZING', 'success', 1, '2027-01-09 00:35:37.237664', '2027-01-09 00:35:37.347172', 109.508, NULL);
INSERT INTO public.issue_executions VALUES (56, '5e3bd539129db05f', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:37.347172', '2027-01-09 00:35:37.454542', 107.36999999999999, NULL);
INSERT INTO public.issue_executions VALUES (57, 'a06d3e6b29891c2e', 'ANALYZING', 'success', 1, '2027-01-09 00:35:38.69127', '2027-01-09 00:35:38.810534', 119.264, NULL);
INSERT INTO public.issue_executions VALUES (58, 'a06d3e6b29891c2e', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:38.810534', '2027-01-09 00:35:38.897173', 86.639, NULL);
INSERT INTO public.issue_executions VALUES (59, '077f365ca6671682', 'ANALYZING', 'success', 1, '2027-01-09 00:35:39.990502', '2027-01-09 00:35:40.105985', 115.483, NULL);
INSERT INTO public.issue_executions VALUES (60, '077f365ca6671682', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:40.105985', '2027-01-09 00:35:40.18722', 81.235, NULL);
INSERT INTO public.issue_executions VALUES (61, '077f365ca6671682', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:40.18722', '2027-01-09 00:35:40.191483', 4.263, NULL);
INSERT INTO public.issue_executions VALUES (62, 'b884858b804ff4f7', 'ANALYZING', 'success', 1, '2027-01-09 00:35:41.378285', '2027-01-09 00:35:41.490268', 111.983, NULL);
INSERT INTO public.issue_executions VALUES (63, 'b884858b804ff4f7', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:41.490268', '2027-01-09 00:35:41.566698', 76.42999999999999, NULL);
INSERT INTO public.issue_executions VALUES (64, 'b884858b804ff4f7', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:41.566698', '2027-01-09 00:35:41.571548', 4.8500000000000005, NULL);
INSERT INTO public.issue_executions VALUES (65, 'b884858b804ff4f7', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:41.571548', '2027-01-09 00:35:41.670729', 99.18100000000001, NULL);
INSERT INTO public.issue_executions VALUES (66, '22db7c723fb9fef4', 'ANALYZING', 'success', 1, '2027-01-09 00:35:42.760843', '2027-01-09 00:35:42.864581', 103.738, NULL);
INSERT INTO public.issue_executions VALUES (67, '22db7c723fb9fef4', 'REVIEW_ANALYSIS', 'success', 1, '2027-01-09 00:35:42.864581', '2027-01-09 00:35:42.936707', 72.12599999999999, NULL);
INSERT INTO public.issue_executions VALUES (68, '22db7c723fb9fef4', 'REPORT_CREATED', 'success', 1, '2027-01-09 00:35:42.936707', '2027-01-09 00:35:42.940253', 3.5460000000000003, NULL);
INSERT INTO public.issue_executions VALUES (69, '22db7c723fb9fef4', 'DEVELOPING', 'success', 1, '2027-01-09 00:35:42.940253', '2027-01-09 00:35:43.034954', 94.701, NULL);
INSERT INTO public.issue_executions VALUES (70, '22db7c723fb9fef4', 'REVIEW_FIX', 'success', 1, '2027-01-09 00:35:43.034954', '2027-01-09 00:35:43.117949', 82.995, NULL);
INSERT INTO public.issues VALUES ('0e8cc45de9ae023a', 'shop', 'waiting.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'WAITING', NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, '2027-01-09 00:35:19.24185', NULL, '2027-01-09 00:35:19.24185');
INSERT INTO public.issues VALUES ('8c02ec89771dd27a', 'shop', 'code_gone.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'BLOCKED', 'A', 'The flagged code is no longer in code_gone.py. After a new analysis, `sonar intake` settles it.', NULL, NULL, 0, 0, NULL, NULL, NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:21.015936');
INSERT INTO public.issues VALUES ('05c2b94b3f68f061', 'shop', 'declined.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'DECLINED', 'A', 'A smell.', NULL, '3ce9e2a8f2b6f5d1', 0, 0, NULL, '{"key": "05c2b94b3f68f061", "decision": "decline", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:22.256472');
INSERT INTO public.issues VALUES ('a94c08c073703f73', 'shop', 'failed_review.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'BLOCKED', 'A', 'Rejected by policy: no renames.', NULL, '9d70abd480f4c2b4', 0, 4, '["Rejected by policy: no renames.", "Rejected by policy: no renames."]', '{"key": "a94c08c073703f73", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:23.887173');
INSERT INTO public.issues VALUES ('7b2bf5b515f2f09e', 'shop', 'rejected.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'BLOCKED', 'A', 'Rejected by A: Keep the name.', NULL, 'e828aedae01a2e7c', 0, 0, NULL, '{"key": "7b2bf5b515f2f09e", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', true, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:25.935398');
INSERT INTO public.issues VALUES ('04468a22dc96142d', 'shop', 'retried.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'CLAIMED', 'A', NULL, NULL, NULL, 0, 0, '["Rejected by A: Keep the name."]', NULL, NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:28.238068', '2027-01-09 00:35:28.23809');
INSERT INTO public.issues VALUES ('71685d17e96cc191', 'shop', 'merged.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'MERGED', 'A', NULL, NULL, '040aef2be44af8ec', 0, 0, NULL, '{"key": "71685d17e96cc191", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', true, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:31.106879');
INSERT INTO public.issues VALUES ('a7f3bfb2feb00782', 'shop', 'approved.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'APPROVED', 'A', NULL, NULL, 'd0575cd968228aa5', 0, 0, NULL, '{"key": "a7f3bfb2feb00782", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": true, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', true, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:31.432407');
INSERT INTO public.issues VALUES ('f6a0f3163e39a3e9', 'shop', 'done.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'DONE', 'A', NULL, NULL, 'd635792061ebc8ce', 0, 0, NULL, '{"key": "f6a0f3163e39a3e9", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', true, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:31.434936');
INSERT INTO public.issues VALUES ('5c364ce1276d0c4a', 'shop', 'closed.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'CLOSED', NULL, 'Its source no longer reports it.', NULL, NULL, 0, 0, NULL, NULL, NULL, '2027-01-09 00:35:19.24185', NULL, '2027-01-09 00:35:32.534888');
INSERT INTO public.issues VALUES ('ab3ff8ea5d4b3bf6', 'shop', 'closed_declined.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'CLOSED', 'A', 'Its source no longer reports it.', NULL, NULL, 0, 0, NULL, '{"key": "ab3ff8ea5d4b3bf6", "decision": "decline", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:32.534888');
INSERT INTO public.issues VALUES ('f84e46a82c7485f0', 'shop', 'closed_rejected.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'CLOSED', 'A', 'Its source no longer reports it.', NULL, NULL, 0, 0, NULL, '{"key": "f84e46a82c7485f0", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', true, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:20.880697', '2027-01-09 00:35:32.534888');
INSERT INTO public.issues VALUES ('2f4e1f1eb82d0893', 'shop', 'claimed.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'CLAIMED', 'A', NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:33.328317', '2027-01-09 00:35:33.328336');
INSERT INTO public.issues VALUES ('9626b4806bc994a0', 'shop', 'analyzing.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'ANALYZING', 'A', NULL, NULL, '0697bf256bd4264a', 0, 0, NULL, NULL, NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:34.298345', '2027-01-09 00:35:34.594937');
INSERT INTO public.issues VALUES ('721f197dc8e5b0be', 'shop', 'review_analysis.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'REVIEW_ANALYSIS', 'A', NULL, NULL, '46adf8644d4f9d99', 0, 0, NULL, '{"key": "721f197dc8e5b0be", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:35.390558', '2027-01-09 00:35:35.821769');
INSERT INTO public.issues VALUES ('5e3bd539129db05f', 'shop', 'jira_created.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'JIRA_CREATED', 'A', NULL, 'FIX-1', '65095db2d77ff364', 0, 0, NULL, '{"key": "5e3bd539129db05f", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:36.884866', '2027-01-09 00:35:37.454542');
INSERT INTO public.issues VALUES ('a06d3e6b29891c2e', 'shop', 'report_created.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'REPORT_CREATED', 'A', NULL, NULL, '8b05fbabb88d9fe2', 0, 0, NULL, '{"key": "a06d3e6b29891c2e", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:38.388119', '2027-01-09 00:35:38.897173');
INSERT INTO public.issues VALUES ('b884858b804ff4f7', 'shop', 'review_fix.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'REVIEW_FIX', 'A', NULL, NULL, '2b3b16d85c2e78d4', 0, 0, NULL, '{"key": "b884858b804ff4f7", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:41.086058', '2027-01-09 00:35:41.670729');
INSERT INTO public.issues VALUES ('077f365ca6671682', 'shop', 'developing.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'DEVELOPING', 'A', NULL, NULL, '1e0fa9daf4d19052', 0, 0, NULL, '{"key": "077f365ca6671682", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:39.707568', '2027-01-09 00:35:40.191483');
INSERT INTO public.issues VALUES ('22db7c723fb9fef4', 'shop', 'testing.py', 1, 'SMELL', 'A smell.', 'MAJOR', 2, 'CODE_SMELL', NULL, NULL, '332218d4ccf305fe837691d5cc225363', 'sarif:nose', NULL, NULL, 'TESTING', 'A', NULL, NULL, '7a8671ea49af3648', 0, 0, NULL, '{"key": "22db7c723fb9fef4", "decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": false, "files": [], "changes_behaviour": false, "alternative": "", "impact": "", "risks": "", "verification": "", "tdd_reason": ""}', NULL, '2027-01-09 00:35:19.24185', '2027-01-09 00:35:42.485932', '2027-01-09 00:35:43.117949');
INSERT INTO public.leases VALUES ('A', '{worker}', '2027-01-09 00:37:43.117035');
INSERT INTO public.memos VALUES ('ticket:5e3bd539129db05f', '2027-01-09T00:35:37.440730');
INSERT INTO public.memos VALUES ('jira:made:5e3bd539129db05f', 'FIX-1');
INSERT INTO public.memos VALUES ('budget:A', '1.5');
INSERT INTO public.state_transitions VALUES (1, 'a7f3bfb2feb00782', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (2, 'ab3ff8ea5d4b3bf6', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (3, 'f84e46a82c7485f0', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (4, '8c02ec89771dd27a', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (5, '05c2b94b3f68f061', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (6, 'f6a0f3163e39a3e9', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (7, 'a94c08c073703f73', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (8, '71685d17e96cc191', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (9, '7b2bf5b515f2f09e', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (10, '04468a22dc96142d', 'WAITING', 'CLAIMED', '2027-01-09 00:35:20.880713', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (11, '8c02ec89771dd27a', 'CLAIMED', 'BLOCKED', '2027-01-09 00:35:21.015936', 'A', 1, 'The flagged code is no longer in code_gone.py. After a new analysis, `sonar intake` settles it.');
INSERT INTO public.state_transitions VALUES (12, 'a7f3bfb2feb00782', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:21.235766', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (13, 'a7f3bfb2feb00782', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:21.349523', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (14, 'a7f3bfb2feb00782', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:21.419398', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (15, 'a7f3bfb2feb00782', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:21.422981', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (16, 'ab3ff8ea5d4b3bf6', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:21.52214', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (17, 'ab3ff8ea5d4b3bf6', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:21.597847', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (18, 'ab3ff8ea5d4b3bf6', 'REVIEW_ANALYSIS', 'DECLINED', '2027-01-09 00:35:21.673831', 'A', 1, 'A smell.');
INSERT INTO public.state_transitions VALUES (19, 'f84e46a82c7485f0', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:21.681898', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (20, 'f84e46a82c7485f0', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:21.753022', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (21, 'f84e46a82c7485f0', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:21.844276', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (22, 'f84e46a82c7485f0', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:21.849426', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (23, 'f84e46a82c7485f0', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:21.949635', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (24, 'f84e46a82c7485f0', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:22.03813', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (25, '05c2b94b3f68f061', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:22.056827', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (26, '05c2b94b3f68f061', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:22.161413', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (27, '05c2b94b3f68f061', 'REVIEW_ANALYSIS', 'DECLINED', '2027-01-09 00:35:22.256472', 'A', 1, 'A smell.');
INSERT INTO public.state_transitions VALUES (28, 'f6a0f3163e39a3e9', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:22.266197', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (29, 'f84e46a82c7485f0', 'TESTING', 'DONE', '2027-01-09 00:35:22.317642', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (30, 'f6a0f3163e39a3e9', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:22.410634', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (31, 'a7f3bfb2feb00782', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:22.6313', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (32, 'f6a0f3163e39a3e9', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:22.638725', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (33, 'a7f3bfb2feb00782', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:22.724318', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (34, 'f6a0f3163e39a3e9', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:22.732858', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (35, 'f6a0f3163e39a3e9', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:22.841404', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (36, 'f6a0f3163e39a3e9', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:22.93745', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (37, 'a94c08c073703f73', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:22.944222', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (38, 'a7f3bfb2feb00782', 'TESTING', 'DONE', '2027-01-09 00:35:22.958686', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (39, 'a94c08c073703f73', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:23.031922', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (40, 'a94c08c073703f73', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:23.12335', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (41, 'a94c08c073703f73', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:23.127385', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (42, 'f6a0f3163e39a3e9', 'TESTING', 'DONE', '2027-01-09 00:35:23.160675', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (43, 'a94c08c073703f73', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:23.227088', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (44, 'a94c08c073703f73', 'REVIEW_FIX', 'DEVELOPING', '2027-01-09 00:35:23.315002', 'A', 1, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (45, 'a94c08c073703f73', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:23.418188', 'A', 2, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (46, 'a94c08c073703f73', 'REVIEW_FIX', 'DEVELOPING', '2027-01-09 00:35:23.508008', 'A', 2, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (47, 'a94c08c073703f73', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:23.616342', 'A', 3, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (48, 'a94c08c073703f73', 'REVIEW_FIX', 'DEVELOPING', '2027-01-09 00:35:23.708181', 'A', 3, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (49, 'a94c08c073703f73', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:23.80731', 'A', 4, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (50, 'a94c08c073703f73', 'REVIEW_FIX', 'BLOCKED', '2027-01-09 00:35:23.887173', 'A', 4, 'Rejected by policy: no renames.');
INSERT INTO public.state_transitions VALUES (51, '71685d17e96cc191', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:23.897094', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (52, '71685d17e96cc191', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:23.972164', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (53, '71685d17e96cc191', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:24.046448', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (54, '71685d17e96cc191', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:24.050588', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (55, '71685d17e96cc191', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:24.143408', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (56, '71685d17e96cc191', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:24.225796', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (57, '7b2bf5b515f2f09e', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:24.233499', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (58, '7b2bf5b515f2f09e', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:24.333665', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (59, '71685d17e96cc191', 'TESTING', 'DONE', '2027-01-09 00:35:24.400097', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (60, '7b2bf5b515f2f09e', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:24.441903', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (61, '7b2bf5b515f2f09e', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:24.445412', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (62, '7b2bf5b515f2f09e', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:24.53724', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (63, '7b2bf5b515f2f09e', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:24.604975', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (64, '04468a22dc96142d', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:24.612651', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (65, '04468a22dc96142d', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:24.70178', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (66, '7b2bf5b515f2f09e', 'TESTING', 'DONE', '2027-01-09 00:35:24.78816', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (67, '04468a22dc96142d', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:24.804324', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (68, '04468a22dc96142d', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:24.808357', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (69, '04468a22dc96142d', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:24.913723', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (70, '04468a22dc96142d', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:25.010929', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (71, '04468a22dc96142d', 'TESTING', 'DONE', '2027-01-09 00:35:25.161751', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (72, '7b2bf5b515f2f09e', 'DONE', 'BLOCKED', '2027-01-09 00:35:25.935398', 'A', 1, 'Rejected by A: Keep the name.');
INSERT INTO public.state_transitions VALUES (73, '04468a22dc96142d', 'DONE', 'BLOCKED', '2027-01-09 00:35:26.73246', 'A', 1, 'Rejected by A: Keep the name.');
INSERT INTO public.state_transitions VALUES (74, 'f84e46a82c7485f0', 'DONE', 'BLOCKED', '2027-01-09 00:35:27.416976', 'A', 1, 'Rejected by A: Keep the name.');
INSERT INTO public.state_transitions VALUES (75, '04468a22dc96142d', 'BLOCKED', 'CLAIMED', '2027-01-09 00:35:28.23809', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (76, '71685d17e96cc191', 'DONE', 'APPROVED', '2027-01-09 00:35:28.980809', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (77, 'a7f3bfb2feb00782', 'DONE', 'APPROVED', '2027-01-09 00:35:28.986265', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (78, '71685d17e96cc191', 'APPROVED', 'MERGED', '2027-01-09 00:35:31.106879', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (79, 'a7f3bfb2feb00782', 'APPROVED', 'TESTING', '2027-01-09 00:35:31.116154', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (80, 'f6a0f3163e39a3e9', 'DONE', 'TESTING', '2027-01-09 00:35:31.117993', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (81, 'a7f3bfb2feb00782', 'TESTING', 'DONE', '2027-01-09 00:35:31.427265', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (82, 'a7f3bfb2feb00782', 'DONE', 'APPROVED', '2027-01-09 00:35:31.432407', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (83, 'f6a0f3163e39a3e9', 'TESTING', 'DONE', '2027-01-09 00:35:31.434936', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (84, '5c364ce1276d0c4a', 'WAITING', 'CLOSED', '2027-01-09 00:35:32.534888', 'intake', 1, 'Its source no longer reports it.');
INSERT INTO public.state_transitions VALUES (85, 'ab3ff8ea5d4b3bf6', 'DECLINED', 'CLOSED', '2027-01-09 00:35:32.534888', 'intake', 1, 'Its source no longer reports it.');
INSERT INTO public.state_transitions VALUES (86, 'f84e46a82c7485f0', 'BLOCKED', 'CLOSED', '2027-01-09 00:35:32.534888', 'intake', 1, 'Its source no longer reports it.');
INSERT INTO public.state_transitions VALUES (87, '2f4e1f1eb82d0893', 'WAITING', 'CLAIMED', '2027-01-09 00:35:33.328336', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (88, '9626b4806bc994a0', 'WAITING', 'CLAIMED', '2027-01-09 00:35:34.298363', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (89, '9626b4806bc994a0', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:34.594937', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (90, '721f197dc8e5b0be', 'WAITING', 'CLAIMED', '2027-01-09 00:35:35.390577', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (91, '721f197dc8e5b0be', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:35.696179', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (92, '721f197dc8e5b0be', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:35.821769', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (93, '5e3bd539129db05f', 'WAITING', 'CLAIMED', '2027-01-09 00:35:36.884886', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (94, '5e3bd539129db05f', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:37.237664', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (95, '5e3bd539129db05f', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:37.347172', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (96, '5e3bd539129db05f', 'REVIEW_ANALYSIS', 'JIRA_CREATED', '2027-01-09 00:35:37.454542', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (97, 'a06d3e6b29891c2e', 'WAITING', 'CLAIMED', '2027-01-09 00:35:38.388138', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (98, 'a06d3e6b29891c2e', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:38.69127', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (99, 'a06d3e6b29891c2e', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:38.810534', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (100, 'a06d3e6b29891c2e', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:38.897173', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (101, '077f365ca6671682', 'WAITING', 'CLAIMED', '2027-01-09 00:35:39.707584', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (102, '077f365ca6671682', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:39.990502', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (103, '077f365ca6671682', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:40.105985', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (104, '077f365ca6671682', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:40.18722', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (105, '077f365ca6671682', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:40.191483', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (106, 'b884858b804ff4f7', 'WAITING', 'CLAIMED', '2027-01-09 00:35:41.086076', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (107, 'b884858b804ff4f7', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:41.378285', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (108, 'b884858b804ff4f7', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:41.490268', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (109, 'b884858b804ff4f7', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:41.566698', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (110, 'b884858b804ff4f7', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:41.571548', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (111, 'b884858b804ff4f7', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:41.670729', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (112, '22db7c723fb9fef4', 'WAITING', 'CLAIMED', '2027-01-09 00:35:42.485952', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (113, '22db7c723fb9fef4', 'CLAIMED', 'ANALYZING', '2027-01-09 00:35:42.760843', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (114, '22db7c723fb9fef4', 'ANALYZING', 'REVIEW_ANALYSIS', '2027-01-09 00:35:42.864581', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (115, '22db7c723fb9fef4', 'REVIEW_ANALYSIS', 'REPORT_CREATED', '2027-01-09 00:35:42.936707', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (116, '22db7c723fb9fef4', 'REPORT_CREATED', 'DEVELOPING', '2027-01-09 00:35:42.940253', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (117, '22db7c723fb9fef4', 'DEVELOPING', 'REVIEW_FIX', '2027-01-09 00:35:43.034954', 'A', 1, NULL);
INSERT INTO public.state_transitions VALUES (118, '22db7c723fb9fef4', 'REVIEW_FIX', 'TESTING', '2027-01-09 00:35:43.117949', 'A', 1, NULL);
SELECT pg_catalog.setval('public.decisions_id_seq', 5, true);
SELECT pg_catalog.setval('public.error_log_error_id_seq', 7, true);
SELECT pg_catalog.setval('public.expenses_id_seq', 82, true);
SELECT pg_catalog.setval('public.issue_executions_execution_id_seq', 70, true);
SELECT pg_catalog.setval('public.state_transitions_transition_id_seq', 118, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.borrowed_files
    ADD CONSTRAINT borrowed_files_pkey PRIMARY KEY (issue_key, path);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.error_log
    ADD CONSTRAINT error_log_pkey PRIMARY KEY (error_id);
ALTER TABLE ONLY public.expenses
    ADD CONSTRAINT expenses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.file_owners
    ADD CONSTRAINT file_owners_pkey PRIMARY KEY (project, path);
ALTER TABLE ONLY public.issue_executions
    ADD CONSTRAINT issue_executions_pkey PRIMARY KEY (execution_id);
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT issues_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (owner);
ALTER TABLE ONLY public.memos
    ADD CONSTRAINT memos_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.state_transitions
    ADD CONSTRAINT state_transitions_pkey PRIMARY KEY (transition_id);
CREATE INDEX batches_by_state ON public.batches USING btree (state, project);
CREATE INDEX batches_in_order ON public.batches USING btree (sequence);
CREATE INDEX borrowed_by_file ON public.borrowed_files USING btree (project, path);
CREATE INDEX issues_by_batch ON public.issues USING btree (batch_id);
CREATE INDEX issues_by_file ON public.issues USING btree (project, path, state);
CREATE INDEX issues_in_claim_order ON public.issues USING btree (state, rank, project, path);
CREATE INDEX ix_decisions_batch_id ON public.decisions USING btree (batch_id);
CREATE INDEX ix_error_log_issue_key ON public.error_log USING btree (issue_key);
CREATE INDEX ix_issue_executions_issue_key ON public.issue_executions USING btree (issue_key);
CREATE INDEX ix_state_transitions_issue_key ON public.state_transitions USING btree (issue_key);
