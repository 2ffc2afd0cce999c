package awssim

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

var fisService = &service{
	protocol: restProtocol{routes: map[string]string{
		"POST /experimentTemplates":      "CreateExperimentTemplate",
		"DELETE /experimentTemplates/{}": "DeleteExperimentTemplate",
		"POST /experiments":              "StartExperiment",
	}},
	codes: restCodes,
	operations: map[string]operation{
		"CreateExperimentTemplate": unscoped((*Simulator).createExperimentTemplate),
		"DeleteExperimentTemplate": scoped((*Simulator).deleteExperimentTemplate),
		"StartExperiment":          unscoped((*Simulator).startExperiment),
	},
}

// interruptSpot is the one action that is simulated.
const interruptSpot = "aws:ec2:send-spot-instance-interruptions"

type experimentSpec struct {
	Description    string                      `json:"description"`
	RoleARN        string                      `json:"roleArn"`
	Actions        map[string]experimentAction `json:"actions"`
	Targets        map[string]experimentTarget `json:"targets"`
	StopConditions []struct {
		Source string `json:"source"`
	} `json:"stopConditions"`
}

type experimentAction struct {
	ActionID   string `json:"actionId"`
	Parameters struct {
		Duration string `json:"durationBeforeInterruption"`
	} `json:"parameters"`
	Targets struct {
		SpotInstances string `json:"SpotInstances"`
	} `json:"targets"`
}

type experimentTarget struct {
	ResourceType  string   `json:"resourceType"`
	SelectionMode string   `json:"selectionMode"`
	ResourceARNs  []string `json:"resourceArns"`
}

type experimentTemplate struct {
	experimentSpec
	ID string `json:"id"`

	clientToken string
	// started holds the experiments that have been started, by their client token.
	started map[string]*experiment
}

// duration reads an ISO 8601 duration such as PT2M30S. It is 0 for anything else.
func (a experimentAction) duration() time.Duration {
	units, ok := strings.CutPrefix(a.Parameters.Duration, "PT")
	duration, err := time.ParseDuration(strings.ToLower(units))
	if !ok || err != nil {
		return 0
	}
	return duration
}

func (spec *experimentSpec) check() error {
	const maxDuration, maxTargets = 15 * time.Minute, 5
	for name, action := range spec.Actions {
		switch target := spec.Targets[action.Targets.SpotInstances]; {
		case action.ActionID != interruptSpot:
			return validationFailed.errorf("The action %s is %q, and only %s is simulated.", name, action.ActionID, interruptSpot)
		case action.duration() < interruptionNotice || action.duration() > maxDuration:
			return validationFailed.errorf("The durationBeforeInterruption of the action %s is not between PT2M and PT15M.", name)
		case target.ResourceType != "aws:ec2:spot-instance" || target.SelectionMode != "ALL":
			return validationFailed.errorf("The target of the action %s does not select ALL of some aws:ec2:spot-instance.", name)
		case len(target.ResourceARNs) == 0 || len(target.ResourceARNs) > maxTargets:
			return validationFailed.errorf("The target of the action %s does not have 1 to %d resourceArns.", name, maxTargets)
		}
	}
	return nil
}

type createExperimentTemplateInput struct {
	experimentSpec
	ClientToken string `json:"clientToken"`
}

type experimentTemplateOutput struct {
	Template *experimentTemplate `json:"experimentTemplate"`
}

func (s *Simulator) createExperimentTemplate(in *createExperimentTemplateInput) (*experimentTemplateOutput, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	if _, err := s.findRole(path.Base(in.RoleARN)); err != nil {
		return nil, validationFailed.errorf("The role %s does not exist.", in.RoleARN)
	}
	template := findFunc(s.experimentTemplates, func(t *experimentTemplate) bool { return t.clientToken == in.ClientToken })
	if template == nil {
		template = &experimentTemplate{in.experimentSpec, s.newID("EXT"), in.ClientToken, map[string]*experiment{}}
		s.experimentTemplates[template.ID] = template
	}
	return &experimentTemplateOutput{template}, nil
}

func (s *Simulator) findExperimentTemplate(id string) (*experimentTemplate, error) {
	if s.experimentTemplates[id] == nil {
		return nil, resourceNotFound.errorf("The experiment template %s does not exist.", id)
	}
	return s.experimentTemplates[id], nil
}

func (s *Simulator) deleteExperimentTemplate(c *call, _ *nothing) (*experimentTemplateOutput, error) {
	id := c.path[0]
	if err := s.permit(c, access{resource: regionalARN("fis", "experiment-template/"+id)}); err != nil {
		return nil, err
	}
	template, err := s.findExperimentTemplate(id)
	delete(s.experimentTemplates, id)
	return &experimentTemplateOutput{template}, err
}

type startExperimentInput struct {
	ClientToken string `json:"clientToken"`
	TemplateID  string `json:"experimentTemplateId"`
}

type experiment struct {
	ID         string `json:"id"`
	TemplateID string `json:"experimentTemplateId"`
	State      struct {
		Status string `json:"status"`
		Reason string `json:"reason,omitempty"`
	} `json:"state"`
}

type startExperimentOutput struct {
	Experiment *experiment `json:"experiment"`
}

func (s *Simulator) startExperiment(in *startExperimentInput) (*startExperimentOutput, error) {
	template, err := s.findExperimentTemplate(in.TemplateID)
	if err != nil {
		return nil, err
	}
	if template.started[in.ClientToken] == nil {
		template.started[in.ClientToken] = s.runExperiment(template)
	}
	return &startExperimentOutput{template.started[in.ClientToken]}, nil
}

// runExperiment recommends a rebalance at once, and warns two minutes before the duration is up.
func (s *Simulator) runExperiment(template *experimentTemplate) *experiment {
	e := &experiment{ID: s.newID("EXP"), TemplateID: template.ID}
	e.State.Status = "running"
	for _, name := range slices.Sorted(maps.Keys(template.Actions)) {
		action := template.Actions[name]
		for _, arn := range template.Targets[action.Targets.SpotInstances].ResourceARNs {
			inst := s.instances[path.Base(arn)]
			if inst == nil || inst.capacityType() != Spot || inst.state() != Running {
				e.State.Status, e.State.Reason = "failed", arn+" is not a running Spot Instance."
				continue
			}
			s.recommendRebalance(inst)
			s.after(action.duration()-interruptionNotice, func() { s.interrupt(inst, spotWarning) })
		}
	}
	return e
}
