package webhook

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"switchboard/internal/queue"
	"switchboard/internal/text"
)

// maxSubject keeps a title to what a list can show. The payload has the rest.
const maxSubject = 200

// subject is any part of a payload that says what an event is about.
type subject struct {
	Number, IID          int64
	Action               string
	Title, Name, Message string
	Summary, Subject     string
	Text                 string
	TagName              string `json:"tag_name"`
	Conclusion           string
}

func (s subject) words() string {
	return cmp.Or(s.Title, s.Subject, s.Summary, s.Message, s.Text, s.Name, s.TagName)
}

// known is the fields of common senders from which a title is made.
type known struct {
	subject
	Ref, Type, Event string
	ObjectKind       string `json:"object_kind"`

	Repository struct {
		FullName string `json:"full_name"`
	}
	Project struct {
		Path string `json:"path_with_namespace"`
	}

	Issue, Discussion, Release, Data subject
	PullRequest                      subject `json:"pull_request"`
	WorkflowRun                      subject `json:"workflow_run"`
	WorkflowJob                      subject `json:"workflow_job"`
	CheckRun                         subject `json:"check_run"`
	HeadCommit                       subject `json:"head_commit"`
	Attributes                       subject `json:"object_attributes"`
}

// describe names a delivery's event, and makes its title, such as "issues.opened example/app#7: Login fails".
func describe(headerEvent string, payload queue.Content) (event, title string) {
	var k known
	if payload.JSON {
		_ = json.Unmarshal(payload.Body, &k) // a field of another type is skipped, and the rest are read
	} else {
		k.Text = string(payload.Body[:min(len(payload.Body), 8*maxSubject)])
	}
	event = cmp.Or(headerEvent, k.ObjectKind, k.Type, k.Event, "delivery")
	if headerEvent != "" && k.Action != "" {
		event += "." + k.Action
	} else if k.Attributes.Action != "" {
		event += "." + k.Attributes.Action
	}
	event = text.FirstLine(event, maxEvent)

	about := cmp.Or(k.PullRequest, k.Issue, k.Discussion, k.Release, k.WorkflowRun, k.WorkflowJob, k.CheckRun, k.HeadCommit, k.Attributes, k.Data, k.subject)
	place := cmp.Or(k.Repository.FullName, k.Project.Path)
	if number := cmp.Or(about.Number, about.IID); number != 0 {
		place += "#" + strconv.FormatInt(number, 10)
	}
	title = text.FirstLine(event+" "+place+" "+strings.TrimPrefix(k.Ref, "refs/heads/")+" "+about.Conclusion, queue.MaxTitle/2)
	if words := text.FirstLine(cmp.Or(k.Title, about.words(), k.words()), maxSubject); words != "" {
		title += ": " + words
	}
	return cmp.Or(event, "delivery"), cmp.Or(title, "delivery")
}
